// The row of views, with a count on each.

import { byId, fill, h } from "./dom.js";
import { number } from "./format.js";
import { state, update, watch } from "./state.js";

const LABELS = {
  profile: "Profile",
  notes: "Notes",
  graph: "Graph",
  sources: "Sources",
  search: "Search",
  work: "Work",
  usage: "Usage",
};
const NAMES = Object.keys(LABELS);
const open = (view) => update({ view, offset: 0, session: null });

export function showCount(name, count, alarming = false) {
  const badge = byId(`tab-${name}`).querySelector(".count");
  badge.textContent = count ? number(count) : "";
  badge.toggleAttribute("data-alarming", alarming);
}

export const clearCounts = () => NAMES.forEach((name) => showCount(name, 0));

function markOpen() {
  const current = NAMES.includes(state.view) ? state.view : NAMES[0];
  for (const name of NAMES) {
    byId(`tab-${name}`).setAttribute("aria-selected", name === current);
    byId(`tab-${name}`).tabIndex = name === current ? 0 : -1;
  }
  byId("view").setAttribute("aria-labelledby", `tab-${current}`);
}

function moveByKey(event) {
  const at = NAMES.indexOf(event.target.id.replace("tab-", ""));
  const to = { ArrowRight: at + 1, ArrowLeft: at - 1, Home: 0, End: -1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  const name = NAMES.at(to % NAMES.length);
  byId(`tab-${name}`).focus();
  open(name);
}

export function startTabs() {
  const tab = (name) =>
    h(
      "button",
      { id: `tab-${name}`, role: "tab", onclick: () => open(name) },
      LABELS[name],
      h("span.count"),
    );
  fill(byId("tabs"), NAMES.map(tab));
  byId("tabs").addEventListener("keydown", moveByKey);
  watch(["view"], markOpen);
  markOpen();
}
