// How many labels there are, and the command that trains on them.

import { $, element } from "./dom.js";
import { labelsOf } from "./labels.js";
import { complain } from "./notices.js";
import { state, watch } from "./state.js";
import { copy } from "./takeaway.js";
import { counted } from "./words.js";

function advice({ count, videos }) {
  if (!count) return "Correct a moment's ends if need be, and mark it as right. Each mark is saved at once, to train on.";
  return videos < 2 ? "Label a second video too, and then train with:" : "To train on them, run:";
}

watch(["taught"], () => {
  const { count, videos, command } = state.taught;
  const badge = $("#label-count");
  badge.textContent = count ? `${counted(count, "label")} in ${counted(videos, "video")}` : "No labels yet";
  badge.classList.toggle("saved", count > 0);
  $("#teach-advice").textContent = advice(state.taught);
  $("#command").hidden = !count;
  // A line would otherwise break at any hyphen.
  const parts = command.split(/ (?=--)/).flatMap((textContent) => [element("span", { textContent }), " "]);
  $("#command code").replaceChildren(...parts);
});

$("#command button").onclick = () => copy(state.taught.command);
labelsOf(null).catch(complain);
