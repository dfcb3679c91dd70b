// Answering the question. An answer never outlives its question, and it is renewed as videos are indexed.

import { call } from "./api.js";
import { labelsOf } from "./labels.js";
import { momentsOf } from "./moments.js";
import { set, state, watch } from "./state.js";

const TYPING_MS = 400;

let running = null; // the AbortController of the search under way
let timer;

async function search() {
  const { question, videos } = state;
  if (!question || !state.status) return;
  clearTimeout(timer);
  const { q, picture, video, top } = question;
  const { signal } = (running = new AbortController());
  let changes;
  try {
    const answer = await call("search", { q, picture, video, top }, { signal });
    const saved = await labelsOf(q).catch(() => []); // a broken labels file is reported on loading, and on saving
    const labels = saved.filter((label) => videos.has(label.video) && (!video || label.video === video));
    changes = { answer, moments: momentsOf(answer.hits, labels, q) };
  } catch (error) {
    changes = { answer: { error: error.message }, moments: [], selected: null };
  }
  if (signal.aborted) return;
  running = null;
  set(changes);
  if (state.videos !== videos) search();
}

watch(["question"], () => {
  running?.abort();
  running = null;
  clearTimeout(timer);
  set({ answer: null, moments: [], selected: null });
  timer = setTimeout(search, state.question?.isTyping ? TYPING_MS : 0);
});

watch(["videos"], () => {
  if (!running) search();
});
