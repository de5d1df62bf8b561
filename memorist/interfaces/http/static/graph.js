// The Graph view: linked notes, with typed edges and their reasons.

import { byId, fill, h, svg } from "./dom.js";
import { clipped, counted, number, spaced } from "./format.js";
import { empty, opener, pageEnd, pager, relationTag, stored, turnBack } from "./parts.js";
import { place } from "./placement.js";
import { state } from "./state.js";
import { NOTES_PER_PAGE, noNotes } from "./timeline.js";

const NODE = { width: 152, height: 70 };
const CELL = { width: 200, height: 128 };
const CLEARANCE = 4;
let last = { columns: 0, places: new Map() };

export function graphView(read, { notes, links, total }) {
  if (turnBack(total, NOTES_PER_PAGE)) return null;
  if (!total) return noNotes();
  const linked = new Set(links.flatMap((link) => [link.from_id, link.to_id]));
  const unlinked = notes.length - linked.size;
  const remark = [
    counted(links.length, "link") + (total > NOTES_PER_PAGE ? " within this page" : ""),
    unlinked && `${number(unlinked)} unlinked not drawn`,
  ];
  const heading = pager(total, NOTES_PER_PAGE, "note", remark.filter(Boolean).join(" · "));
  if (!links.length) {
    return [
      heading,
      empty("No links among these notes", "A model links notes that bear on each other."),
    ];
  }
  return [
    heading,
    figure(
      notes.filter((note) => linked.has(note.id)),
      links,
    ),
    pageEnd(total, NOTES_PER_PAGE, "note"),
  ];
}

/** Going back in time only takes nodes away, so the rest keep their places. */
function layoutFor(notes, links) {
  const room =
    byId("view").clientWidth - 2 * parseFloat(getComputedStyle(byId("view")).paddingLeft);
  const fitting = Math.floor(room / CELL.width);
  const columns = Math.max(2, Math.min(fitting, Math.ceil(Math.sqrt(notes.length))));
  const fits = last.columns <= Math.max(2, fitting);
  if (state.asOf === null || !fits || !notes.every((note) => last.places.has(note.id))) {
    last = { columns, places: place(links, columns) };
  }
  return last;
}

function figure(notes, links) {
  const { columns, places } = layoutFor(notes, links);
  const centre = (id) => ({
    x: (places.get(id).column + 0.5) * CELL.width,
    y: (places.get(id).row + 0.5) * CELL.height,
  });
  const width = columns * CELL.width;
  const height = (Math.max(...[...places.values()].map((cell) => cell.row)) + 1) * CELL.height;
  const readout = h(
    "p.readout",
    { "aria-live": "polite" },
    "Point at a link, or tab to it, for its reason.",
  );
  const explain = (link) => fill(readout, relationTag(link.relation), stored(link.reason));
  const pairs = Map.groupBy(links, (link) => [link.from_id, link.to_id].sort().join());
  const edges = [...pairs.values()].flatMap((parallel) =>
    parallel.map((link, rank) =>
      edge(link, centre(link.from_id), centre(link.to_id), rank, explain),
    ),
  );
  const trace = (id) => {
    for (const line of edges) {
      const isElsewhere = id !== null && line.dataset.from !== id && line.dataset.to !== id;
      line.classList.toggle("faint", isElsewhere);
    }
  };
  const nodes = notes.map((note) => node(note, centre(note.id), trace));
  const relations = [...new Set(links.map((link) => link.relation))].sort();
  const key = (relation) => h("li.keyed", { "data-relation": relation }, spaced(relation));
  const frame = { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Link graph" };
  const size = { "max-width": `${width}px`, "min-width": `${width * 0.8}px` };
  return h(
    "figure.graph",
    {},
    h("div.canvas", {}, svg("svg", { ...frame, style: size }, edges, nodes)),
    h("figcaption", {}, readout, h("ul.legend", {}, relations.map(key))),
  );
}

/** Pointing at a node, or tabbing to it, fades the links that do not touch it. */
function node(note, { x, y }, trace) {
  const [enter, leave] = [() => trace(note.id), () => trace(null)];
  const events = {
    onpointerenter: enter,
    onfocusin: enter,
    onpointerleave: leave,
    onfocusout: leave,
  };
  // Without the tabindex, Chromium makes an SVG element with focus listeners a tab stop of its own.
  const box = { x: x - NODE.width / 2, y: y - NODE.height / 2, ...NODE, tabindex: -1 };
  return svg(
    "foreignObject",
    { ...box, ...events },
    opener("card.node", note, stored(clipped(note.text, 160))),
  );
}

function edge(link, from, to, rank, explain) {
  const [across, down] = [to.x - from.x, to.y - from.y];
  const isLong = Math.abs(across) > CELL.width || Math.abs(down) > CELL.height;
  // Long links bow round the nodes between; links of one pair fan out, whichever way they point.
  const bow =
    ((isLong ? 130 : 0) + rank * 34) * (link.from_id < link.to_id ? 1 : -1) * (-1) ** rank;
  const length = Math.hypot(across, down);
  const bend = {
    x: from.x + across / 2 - (down / length) * bow,
    y: from.y + down / 2 + (across / length) * bow,
  };
  const [start, end] = [rim(from, bend), rim(to, bend)];
  const d = `M${start.x} ${start.y}Q${bend.x} ${bend.y} ${end.x} ${end.y}`;
  const angle = (Math.atan2(end.y - bend.y, end.x - bend.x) * 180) / Math.PI;
  const label = `${spaced(link.relation)}: ${link.reason}`;
  const data = { "data-relation": link.relation, "data-from": link.from_id, "data-to": link.to_id };
  const show = () => explain(link);
  return svg(
    "g.edge",
    { ...data, tabindex: 0, role: "img", onpointerenter: show, onfocus: show },
    svg("title", {}, label),
    svg("path.reach", { d }),
    svg("path.line", { d }),
    svg("path.arrow", {
      d: "M1 0L-8 -4.5V4.5Z",
      transform: `translate(${end.x} ${end.y}) rotate(${angle})`,
    }),
  );
}

/** Where the way from a node's centre towards a point leaves the node. */
function rim(centre, towards) {
  const [across, down] = [towards.x - centre.x, towards.y - centre.y];
  const share = Math.min(
    (NODE.width / 2 + CLEARANCE) / Math.abs(across),
    (NODE.height / 2 + CLEARANCE) / Math.abs(down),
  );
  return { x: centre.x + across * share, y: centre.y + down * share };
}
