// The as-of control: a slider over the store's activity, and a date field.

import { byId, fill, h } from "./dom.js";
import { day, moment } from "./format.js";
import { state, update, watch } from "./state.js";

// The last step is "now"; the others run from the first thing stored to the last.
const STEPS = 200;
let span = { first: 0, last: 0 };

export function showSpan({ first_at, last_at, activity }) {
  // With nothing dated, there is no time to move in.
  byId("time").hidden = !first_at || (state.asOf === null && !activity.some(Boolean));
  if (!first_at) return;
  span = { first: Date.parse(first_at), last: Date.parse(last_at) };
  const most = Math.max(...activity, 1);
  const bar = (count) => h("i", { style: { height: `${Math.sqrt(count / most) * 100}%` } });
  fill(byId("activity"), activity.map(bar));
  byId("first").textContent = day(span.first);
  byId("last").textContent = day(span.last);
  showMoment();
}

function timeAt(step) {
  if (step === STEPS) return null;
  return Math.round(span.first + ((span.last - span.first) * step) / (STEPS - 1));
}

function stepAt(time) {
  if (time === null) return STEPS;
  const share = (time - span.first) / (span.last - span.first || 1);
  return Math.round(Math.min(1, Math.max(0, share)) * (STEPS - 1));
}

function showMoment() {
  const { asOf } = state;
  const slider = byId("as-of");
  if (timeAt(slider.valueAsNumber) !== asOf) slider.value = stepAt(asOf);
  const label = asOf === null ? "Now" : `${moment(asOf)} UTC`;
  byId("moment").textContent = label;
  slider.setAttribute("aria-valuetext", label);
  byId("time").style.setProperty("--reached", `${(slider.valueAsNumber / STEPS) * 100}%`);
  byId("time").toggleAttribute("data-past", asOf !== null);
  if (document.activeElement !== byId("day")) byId("day").valueAsNumber = asOf ?? NaN;
}

export function startSlider() {
  const go = (asOf, how) => update({ asOf, offset: 0 }, how);
  // One drag is one step for Back.
  let isDragging = false;
  byId("as-of").max = STEPS;
  byId("as-of").addEventListener("input", ({ target }) => {
    go(timeAt(target.valueAsNumber), { replace: isDragging });
    isDragging = true;
  });
  byId("as-of").addEventListener("change", () => (isDragging = false));
  byId("day").addEventListener("change", ({ target }) => {
    // A year that is half typed is out of range.
    if (target.validity.valid)
      go(target.value ? Date.parse(`${target.value}T23:59:59.999Z`) : null);
  });
  byId("now").addEventListener("click", () => go(null));
  watch(["asOf"], showMoment);
}
