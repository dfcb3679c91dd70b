// The answer, as a heading and a card for each moment.

import { address } from "./api.js";
import { $, fromTemplate, showPicture } from "./dom.js";
import { toggle } from "./labels.js";
import { addClosest, isSaved } from "./moments.js";
import { askForMore } from "./question.js";
import { playMoment } from "./stage.js";
import { state, watch } from "./state.js";
import { counted, percent, strength, stretch } from "./words.js";

const MOST_HITS = 1000;
const list = $("#moments");
let cards = new Map(); // by moment

const wanted = () => state.question?.top ?? state.status?.top;

function headline() {
  const { question, answer } = state;
  if (!question) return ["What are you looking for?", "Describe a moment above, or drop a picture of it."];
  if (!answer) return ["Searching…", ""];
  if (answer.error) return ["The search failed", answer.error];
  const asked = question.q ? `“${question.q}”` : "this picture";
  const rest = answer.waiting ? `${counted(answer.waiting, "video")} will be searched once indexed.` : "";
  if (answer.hits.length) return [`${counted(answer.hits.length, "moment")} for ${asked}`, rest];
  if (!answer.searched) return ["Nothing to search yet", rest];
  return [answer.waiting ? "Not found so far" : "Not found", `Nothing matches ${asked}. ${rest}`];
}

function verdict({ kind, text, score }) {
  if (kind === "said") return `Said: “${text}”`;
  if (score === undefined) return "Your own";
  return state.status.model.tells_absence ? strength(score, state.answer?.threshold) : `Score ${percent(score)}`;
}

function newCard(moment) {
  const card = fromTemplate("moment-card");
  const time = (moment.start + moment.end) / 2;
  showPicture($("img", card), address(`videos/${moment.video}/thumbnail`, { time }));
  $(".open", card).onclick = () => playMoment(moment);
  Object.assign($(".mark", card), { hidden: !moment.query, onclick: () => toggle(moment) });
  return card;
}

function fill(card, moment) {
  const name = moment.name ?? state.videos.get(moment.video)?.name;
  const hasScore = moment.kind === "seen" && moment.score !== undefined;
  Object.assign($(".name", card), { textContent: name, title: name });
  $(".times", card).textContent = stretch(moment);
  $(".words", card).textContent = verdict(moment);
  $(".strength", card).title = hasScore ? `Score ${percent(moment.score)}` : "";
  $(".bar", card).hidden = !hasScore;
  $(".bar", card).style.setProperty("--score", moment.score ?? 0);
  $(".open", card).ariaCurrent = moment === state.selected;
  $(".mark", card).ariaPressed = isSaved(moment);
}

function drawHeading() {
  const { question, answer, moments } = state;
  const [summary, advice] = headline();
  $("#summary").textContent = summary;
  $("#advice").textContent = advice;
  list.ariaBusy = Boolean(question && !answer);
  $("#more").hidden = !(answer?.has_more && wanted() < MOST_HITS);
  $("#closest").hidden = !answer?.weak || moments.some((moment) => moment.score !== undefined);
}

watch(["question", "answer", "moments"], drawHeading);

watch(["moments"], () => {
  const focused = document.activeElement;
  cards = new Map(state.moments.map((moment) => [moment, cards.get(moment) ?? newCard(moment)]));
  list.replaceChildren(...cards.values());
  if (list.contains(focused)) focused.focus({ preventScroll: true });
});

watch(["moments", "selected", "edits"], () => cards.forEach(fill));

$("#more").onclick = () => askForMore(Math.min(4 * wanted(), MOST_HITS));
$("#closest").onclick = () => playMoment(addClosest());
drawHeading();
