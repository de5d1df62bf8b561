// Pieces that several views share.

import { byId, fill, h } from "./dom.js";
import { counted, number, spaced } from "./format.js";
import { state, update } from "./state.js";

export const tag = (text, tone) => h("span.tag", { "data-tone": tone }, text);
export const relationTag = (relation, label = spaced(relation)) =>
  h("span.tag.relation", { "data-relation": relation }, label);

export const noteTags = (note) => [
  note.superseded && tag("superseded", "warn"),
  note.corrected && tag("corrected", "good"),
  note.kind === "topic" ? tag("topic") : note.type !== "semantic" && tag(spaced(note.type)),
];

/** Stored text, in its own direction of writing. */
export const stored = (...content) => h("span.text", { dir: "auto" }, content);

/** A button that opens a note or a source in the details. */
export function opener(classes, { id, superseded }, ...children) {
  const attributes = {
    type: "button",
    "data-id": id,
    "data-key": id,
    "data-superseded": Boolean(superseded),
    "aria-current": id === state.selected,
    onclick: () => update({ selected: id }),
  };
  return h(`button.item.${classes}`, attributes, children);
}

export function empty(title, advice, command) {
  return h(
    "div.empty",
    {},
    h("h2", {}, title),
    h("p", {}, advice),
    command && h("code", {}, command),
  );
}

export const nothingYet = (what) =>
  empty(`No ${what} at this time`, "Move the slider to the right, or press Now.");

/** Says which of `total` items are shown, newest first, and turns the page. */
export function pager(total, size, noun, remark) {
  const { offset } = state;
  const end = Math.min(offset + size, total);
  const turn = (label, to, possible) =>
    h(
      "button",
      { "data-key": label, disabled: !possible, onclick: () => update({ offset: to }) },
      label,
    );
  const range = total > size ? `${number(offset + 1)}–${number(end)} of ` : "";
  return h(
    "div.pager",
    {},
    h("p", {}, h("strong", {}, range, counted(total, noun)), remark && ` · ${remark}`),
    total > size && [turn("Newer", offset - size, offset > 0), turn("Older", end, end < total)],
  );
}

/** A message above the views that stays until it is dismissed or replaced. */
export function announce(title, lines, tone = "good") {
  const dismiss = h("button", { onclick: clearMessages }, "Dismiss");
  const words = h(
    "div",
    {},
    h("strong", {}, title),
    lines.map((line) => h("p", {}, line)),
  );
  const notice = h(
    "div.notice",
    { role: "status", "data-tone": tone, tabindex: -1 },
    words,
    dismiss,
  );
  fill(byId("messages"), notice);
  notice.focus();
}

export const clearMessages = () => fill(byId("messages"));
