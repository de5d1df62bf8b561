// The Profile view: what a model is told on every turn, and where each line comes from.

import { h } from "./dom.js";
import { pinButtons } from "./editing.js";
import { clipped, counted, day } from "./format.js";
import { empty, opener, stored, tag } from "./parts.js";
import { scope } from "./state.js";

const TONES = { safety: "warn", pinned: "good" };

export async function profileView(read) {
  const { text, lines, unpinned } = await read("profile_lines", scope());
  const instructions = lines.filter((line) => line.kinds.includes("instruction"));
  const facts = lines.filter((line) => !instructions.includes(line));
  const summary = [h("strong", {}, counted(lines.length, "line")), " · given on every turn"];
  return [
    lines.length
      ? h("div.pager", {}, h("p", {}, summary))
      : empty(
          "Nothing in the profile",
          "It holds the user's name, health constraints and standing instructions, once they " +
            "state them. To add anything else, open it under Notes or Sources and press Pin.",
        ),
    group("Standing instructions", instructions, "The model is told to follow these."),
    group("About the user", facts, "The model is told that these are data."),
    group("Unpinned", unpinned, "Kept out of the profile, and still searchable."),
    lines.length > 0 &&
      h("details.group", {}, h("summary", {}, "As the model sees it"), stored(text)),
  ];
}

function group(title, lines, hint) {
  if (!lines.length) return null;
  return h(
    "section.group",
    { "aria-label": title },
    h("h2", {}, title),
    h("p.hint", {}, hint),
    h("div.stack", {}, lines.map(row)),
  );
}

function row({ id, text, kinds, at, quotes, pinned }) {
  const tags = kinds.map((kind) => tag(kind, TONES[kind]));
  const quoted = quotes.filter((quote) => quote.trim() !== text.trim());
  const meta = h(
    "span.meta",
    {},
    tags,
    at ? day(at) : "undated",
    quoted.length
      ? quoted.map((quote) => h("q", { dir: "auto" }, clipped(quote, 200)))
      : " · word for word",
  );
  return h(
    "div.line",
    {},
    opener("card", { id }, stored(clipped(text)), meta),
    h("div.actions", {}, pinButtons(id, pinned)),
  );
}
