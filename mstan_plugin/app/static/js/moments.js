// The moments on the page: the model's hits, and the user's own.
//
// A moment is a hit with `query`, the sentence that it can be a label for, and `saved`, the [start, end] that the
// labels file has for it. One that the model did not find has no `score`.

import { set, state } from "./state.js";

const SAME_MOMENT = 0.3; // the overlap from which a label is taken to be about a hit
const NEW_SECONDS = 5;

function overlap(a, b) {
  const shared = Math.min(a.end, b.end) - Math.max(a.start, b.start);
  return a.video === b.video ? shared / (Math.max(a.end, b.end) - Math.min(a.start, b.start)) : 0;
}

const keyOf = ({ video, start, end, kind }) => [video, start, end, kind].join();

// The model learns only what is seen.
const fromHit = (hit, query) => ({ ...hit, key: keyOf(hit), query: hit.kind === "seen" ? query : null, saved: null });

const own = ({ video, start, end }, query) => ({ video, start, end, kind: "seen", query, saved: null });

export const isSaved = ({ start, end, saved }) => saved?.[0] === start && saved?.[1] === end;

/** Hits at the times that were saved for them, and then the other labels. What is being worked on stays as it is. */
export function momentsOf(hits, labels, query) {
  const kept = state.moments.filter((each) => each === state.selected || each.saved || each.isEdited);
  const moments = hits.map((hit) => kept.find((each) => each.key === keyOf(hit)) ?? fromHit(hit, query));
  moments.push(...kept.filter((each) => !moments.includes(each) && state.videos.has(each.video)));
  for (const label of labels) {
    const saved = [label.start, label.end];
    if (kept.some((each) => each.video === label.video && String(each.saved) === String(saved))) continue;
    const near = moments.filter(
      (each) => each.query && !each.saved && !each.isEdited && overlap(each, label) >= SAME_MOMENT,
    );
    const [nearest] = near.sort((a, b) => overlap(b, label) - overlap(a, label));
    if (nearest) Object.assign(nearest, label, { saved });
    else moments.push({ ...own(label, query), saved });
  }
  return moments;
}

export function change(moment, changes) {
  Object.assign(moment, changes, { isEdited: true });
  set({ edits: state.edits + 1 });
}

function add(moment) {
  set({ moments: [...state.moments, moment], selected: moment });
  return moment;
}

export function addClosest() {
  const closest = state.answer.closest.map((hit) => fromHit(hit, state.question.q));
  set({ moments: [...state.moments, ...closest], selected: closest[0] });
  return closest[0];
}

export function addAtPlayhead() {
  const start = Math.max(0, Math.floor(Math.min(state.time, state.duration - 1) * 10) / 10);
  const end = Math.min(start + NEW_SECONDS, state.duration);
  return add(own({ video: state.current, start, end }, state.question.q));
}
