// Numbers as people read and write them.

const twoDigits = (number) => String(number).padStart(2, "0");

/** As a player shows it: 1:05, or 1:01:05. */
export function clock(seconds) {
  const whole = Math.floor(seconds + 1e-6);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  return `${hours ? `${hours}:${twoDigits(minutes)}` : minutes}:${twoDigits(whole % 60)}`;
}

export function exactClock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${clock(tenths / 10)}.${tenths % 10}`;
}

/** With tenths only where they are needed. */
export function stretch({ start, end }) {
  const times = [exactClock(start), exactClock(end)];
  const areWhole = times.every((time) => time.endsWith(".0"));
  return times.map((time) => (areWhole ? time.slice(0, -2) : time)).join(" – ");
}

/** The seconds of 65, 1:05.5 or 0:01:05, or NaN. */
export function secondsOf(text) {
  const time = text.trim().replace(",", ".");
  if (!/^(\d+:){0,2}\d+(\.\d*)?$/.test(time)) return NaN;
  return time.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
}

export const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

export const percent = (fraction) => `${Math.round(fraction * 100)}%`;

export const gigabytes = (bytes) => `${bytes / 1e9} GB`;

const logOdds = (score) => Math.log(score / (1 - score));

/** By how far a score passes the one that counts as found. docs/results.md has each word's precision. */
export function strength(score, threshold) {
  const margin = logOdds(score) - logOdds(threshold);
  if (margin >= 2) return "Strong match";
  if (margin >= 1) return "Good match";
  return margin >= 0 ? "Possible match" : "Only the closest";
}
