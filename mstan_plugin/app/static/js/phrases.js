// The phrases that a model splits the sentence into. Each plays its own part of the selected moment.

import { $, element } from "./dom.js";
import { playStretch } from "./stage.js";
import { state, watch } from "./state.js";
import { percent, stretch } from "./words.js";

function buttonFor({ phrase, weight, pred_relevant_windows: [[start, end]] }) {
  const button = element("button", { textContent: phrase, title: `Weight ${percent(weight)}` });
  button.append(element("span", { textContent: stretch({ start, end }) }));
  button.onclick = () => playStretch(state.selected.video, { start, end });
  return button;
}

watch(["selected"], () => {
  const buttons = state.selected?.phrases?.map(buttonFor) ?? [];
  $("#phrases").replaceChildren(...buttons);
  $("#phrases").hidden = !buttons.length;
});
