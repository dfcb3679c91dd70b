// The selected moment: trimming it, marking it as right, and taking it away. Only the mark saves a label.

import { address } from "./api.js";
import { $, $$, fractionAt } from "./dom.js";
import { toggle } from "./labels.js";
import { addAtPlayhead, change, isSaved } from "./moments.js";
import { tell } from "./notices.js";
import { pause, seek } from "./player.js";
import { state, watch } from "./state.js";
import { copy, download } from "./takeaway.js";
import { exactClock, secondsOf, stretch } from "./words.js";

const SHORTEST = 0.1; // seconds
const KEY_SECONDS = { ArrowLeft: -0.1, ArrowRight: 0.1, PageDown: -1, PageUp: 1 };
const [range, right] = [$("#range"), $("#right")];

const tenths = (seconds) => Math.round(seconds * 10) / 10;

function limits(end) {
  const moment = state.selected;
  return end === "start" ? [0, tenths(moment.end - SHORTEST)] : [tenths(moment.start + SHORTEST), state.duration];
}

/** Move the "start" or the "end", as far as it can go. */
function move(end, time) {
  const [least, most] = limits(end);
  change(state.selected, { [end]: Math.min(Math.max(tenths(time), least), most) });
}

/** Show the frame at the end that was moved. */
function settle(end) {
  pause();
  seek(state.selected[end]);
}

/** A time that cannot be meant is refused, and not replaced by the nearest one. */
function place(end, time) {
  const [least, most] = limits(end);
  if (tenths(time) >= least && tenths(time) <= tenths(most)) {
    move(end, time);
    settle(end);
  } else {
    tell(`The ${end} must be a time from ${exactClock(least)} to ${exactClock(most)}.`);
  }
}

function draw() {
  const { selected: moment, current, duration } = state;
  range.hidden = $("#editor").hidden = !(moment && moment.video === current && duration);
  if (range.hidden) return;
  for (const end of ["start", "end"]) {
    const time = exactClock(moment[end]);
    $(`#${end}`).defaultValue = time; // what is being typed stays
    if (document.activeElement !== $(`#${end}`)) $(`#${end}`).value = time;
    range.style.setProperty(`--${end}`, Math.min(moment[end] / duration, 1));
    Object.assign($(`[data-end=${end}]`, range), {
      ariaValueNow: moment[end],
      ariaValueMax: duration,
      ariaValueText: time,
    });
  }
  range.classList.toggle("saved", isSaved(moment));
  Object.assign(right, { hidden: !moment.query, ariaPressed: isSaved(moment) });
  $("span", right).textContent = isSaved(moment) ? "Saved" : moment.saved ? "Save changes" : "This is right";
}

watch(["selected", "edits", "current", "duration"], draw);

watch(["answer", "current"], () => {
  $("#extras").hidden = !(state.answer?.hits && state.videos.get(state.current)?.duration);
  $("#new-moment").hidden = !state.question?.q;
});

for (const handle of $$(".handle")) {
  const { end } = handle.dataset;
  handle.onpointerdown = (down) => {
    const [moment, from] = [state.selected, state.selected[end]];
    const grip = from - fractionAt(down, $("#seek")) * state.duration;
    handle.setPointerCapture(down.pointerId);
    handle.onpointermove = (event) => move(end, grip + fractionAt(event, $("#seek")) * state.duration);
    handle.onlostpointercapture = () => {
      handle.onpointermove = null;
      if (moment === state.selected && moment[end] !== from) settle(end);
    };
  };
  handle.onkeydown = (event) => {
    if (!(event.key in KEY_SECONDS)) return;
    event.preventDefault();
    move(end, state.selected[end] + KEY_SECONDS[event.key]);
    settle(end);
  };
}

for (const input of $$("#editor input")) {
  input.onchange = () => {
    place(input.dataset.end, secondsOf(input.value));
    input.value = input.defaultValue;
  };
}

for (const button of $$("#editor button[data-end]")) button.onclick = () => place(button.dataset.end, state.time);

right.onclick = () => toggle(state.selected);
$("#new-moment").onclick = addAtPlayhead;
$("#copy").onclick = () => copy(`${state.videos.get(state.selected.video).name} ${stretch(state.selected)}`);
$("#clip").onclick = () => {
  const { video, start, end } = state.selected;
  const rank = state.moments.indexOf(state.selected) + 1;
  download($("#clip"), address(`videos/${video}/clip`, { start, end, rank }));
};
