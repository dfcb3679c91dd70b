// Saving labels. Requests go one after another, so that each knows what the one before left in the file.

import { call } from "./api.js";
import { change, isSaved } from "./moments.js";
import { complain } from "./notices.js";
import { set, state } from "./state.js";

let queue = Promise.resolve();
let pending = 0;

function inTurn(work) {
  const done = queue.then(work);
  queue = done.catch(() => {});
  return done;
}

function write(work) {
  pending += 1;
  inTurn(work)
    .catch(complain)
    .finally(() => (pending -= 1));
}

/** The saved moments of a sentence. */
export async function labelsOf(q) {
  const taught = await inTurn(() => call("labels", { q }));
  set({ taught });
  return taught.moments;
}

function save(moment) {
  if (!moment.query) return;
  write(async () => {
    if (isSaved(moment)) return;
    const { video, query, start, saved: replaces } = moment;
    const end = Math.min(moment.end, state.videos.get(video)?.duration ?? Infinity); // as the service would
    if (end !== moment.end) change(moment, { end });
    set({ taught: await call("labels", {}, { method: "POST", json: { video, query, start, end, replaces } }) });
    change(moment, { saved: [start, end] });
  });
}

function takeBack(moment) {
  write(async () => {
    if (!moment.saved) return;
    const [start, end] = moment.saved;
    const label = { video: moment.video, q: moment.query, start, end };
    set({ taught: await call("labels", label, { method: "DELETE" }) });
    change(moment, { saved: null });
  });
}

export const toggle = (moment) => (isSaved(moment) ? takeBack(moment) : save(moment));

addEventListener("beforeunload", (event) => {
  if (pending) event.preventDefault();
});
