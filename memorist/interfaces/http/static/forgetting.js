// Forgetting, behind a dialog that lists everything that would go.

import { call } from "./api.js";
import { ask } from "./dialog.js";
import { fill, h } from "./dom.js";
import { clipped, contentOf, counted, dated, number } from "./format.js";
import { announce, stored, tag } from "./parts.js";
import { owner, reload, state } from "./state.js";

const AT_ONCE = 200;
// Each field of an erasure: its noun, its fate, and the heading of its list if it has one.
const FATES = [
  ["notes", "note", "erased", "Notes to erase"],
  ["sources", "source", "erased", "Sources to erase"],
  ["cut_sources", "source", "cut", "Sources that stay, less the passages that say it"],
  ["reverted_notes", "note", "reverted", "Notes that stay, less what came from it"],
  ["links", "link", "removed"],
  ["pending", "item", "to be distilled or linked again"],
  ["not_found", "id", "not found"],
];

export const forgetNote = (note) => forget("Forget this note?", note.text, { ids: [note.id] });

export const forgetSource = (source) =>
  forget("Forget this source?", contentOf(source), { ids: [source.id] });

export const forgetSession = (session_id, title) =>
  forget("Forget this whole session?", title ?? session_id, { session_id });

async function forget(title, subject, selector) {
  const whose = owner();
  const preview = h("div.preview", { role: "region", "aria-label": "What goes", tabindex: 0 });
  const dryRun = () => call("forget", { ...whose, ...selector, dry_run: true });
  let shown = null;

  async function show(erasure) {
    fill(preview, await previewOf(erasure, whose));
    shown = erasure;
  }

  async function confirmed() {
    const current = await dryRun();
    if (reachOf(current) === reachOf(shown)) return call("forget", { ...whose, ...selector });
    await show(current);
    throw new Error("The memory has changed, so nothing was erased. Check the new list.");
  }

  fill(preview, h("p.hint", {}, "Finding what would go…"));
  const erasure = await ask({
    title,
    body: [
      h("blockquote", {}, stored(clipped(subject, 200))),
      preview,
      h("p.hint", {}, "This applies to all dates, not only the one shown, and cannot be undone."),
    ],
    confirm: "Forget",
    danger: true,
    ready: dryRun()
      .then(show)
      .finally(() => shown ?? fill(preview)),
    action: confirmed,
  });
  if (!erasure) return;
  const session = state.session === selector.session_id ? { session: null, offset: 0 } : {};
  reload({ selected: null, ...session }, { replace: true });
  announce("Forgotten", [
    `${countsOf(erasure) || "Nothing was left to erase"}.`,
    "It is gone from every read, and leaves the files at the next flush or when the server stops.",
  ]);
}

const listed = FATES.filter(([, , , heading]) => heading);
const reachOf = (erasure) => JSON.stringify(listed.map(([field]) => erasure[field].toSorted()));

const countsOf = (erasure) =>
  FATES.filter(([field]) => erasure[field].length)
    .map(([field, noun, fate]) => `${counted(erasure[field].length, noun)} ${fate}`)
    .join(", ");

async function previewOf(erasure, whose) {
  const filled = listed.filter(([field]) => erasure[field].length);
  if (!filled.length) return h("p", {}, "It is already gone.");
  const echoes = new Set(erasure.echoes);
  const lists = filled.map(async ([field, , , heading]) =>
    h(
      "section.group",
      { "aria-label": heading },
      h("h3", {}, heading, h("span.count", {}, number(erasure[field].length))),
      await rows(erasure[field], whose, echoes),
    ),
  );
  const counts = filled.map(
    ([field, noun, fate]) => `${counted(erasure[field].length, noun)} ${fate}`,
  );
  return [h("p.outcome", {}, `If you go on: ${counts.join(", ")}.`), await Promise.all(lists)];
}

async function rows(ids, whose, echoes) {
  const found = await call("summaries", { ...whose, ids: ids.slice(0, AT_ONCE) });
  const rest = ids.slice(AT_ONCE);
  const more = h(
    "button",
    { type: "button", onclick: showMore },
    `Show more (${number(rest.length)})`,
  );

  async function showMore() {
    more.disabled = true;
    const failure = (error) => [h("p.problem", { role: "alert" }, error.message)];
    more.replaceWith(...(await rows(rest, whose, echoes).catch(failure)));
  }

  const row = ({ id, author, at, text }) =>
    h(
      "div.item.row",
      {},
      h(
        "span.meta",
        {},
        author && h("b", {}, author),
        dated(at),
        echoes.has(id) && tag("repeats it", "warn"),
      ),
      stored(clipped(text, 300)),
    );
  return [...found.map(row), ...(rest.length ? [more] : [])];
}
