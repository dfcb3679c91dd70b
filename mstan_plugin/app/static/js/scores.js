// Each video's scores for the question, fetched once, and drawn as a curve.

import { call } from "./api.js";
import { $, fromTemplate } from "./dom.js";
import { state } from "./state.js";

let known = { question: null, videos: new Map(), fetching: new AbortController() };

/** Null if there are none: the video is not indexed, or the question has no answer or has changed. */
export async function scoresOf(id, maps = false) {
  const { question, answer } = state;
  if (known.question !== question) {
    known.fetching.abort();
    known = { question, videos: new Map(), fetching: new AbortController() };
  }
  const duration = state.videos.get(id)?.duration;
  if (!answer?.hits || !duration || (question.video && question.video !== id)) return null;
  const key = [id, duration, maps].join();
  if (!known.videos.has(key)) {
    const asked = { q: question.q, picture: question.picture, maps };
    known.videos.set(
      key,
      call(`videos/${id}/scores`, asked, { signal: known.fetching.signal }).catch(() => null),
    );
  }
  const scores = await known.videos.get(key);
  return question === state.question ? scores && { ...scores, duration } : null;
}

/** Call `draw` with null at once, and with the scores of the video in the player once they are here. */
export async function withCurrentScores(draw, maps = false) {
  const { current, question } = state;
  draw(null);
  const scores = await scoresOf(current, maps);
  if (current === state.current && question === state.question) draw(scores);
}

/** The height is always from 0 to 1, so that what is absent looks flat. */
export function drawCurve(track, scores) {
  if (!scores) return track.replaceChildren();
  const { step, curve, duration } = scores;
  const steps = curve.map((score, place) => `V${1 - score}H${(place + 1) * step}`);
  const drawing = fromTemplate("score-curve");
  drawing.setAttribute("viewBox", `0 0 ${duration} 1`);
  $("path", drawing).setAttribute("d", `M0,1${steps.join("")}V1Z`);
  track.replaceChildren(drawing);
}
