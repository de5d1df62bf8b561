// Marking the passages of a source that support a note.

import { h } from "./dom.js";

const MARGIN = 300;

/** The text with each quote marked. Long stretches between quotes are shortened. */
export function highlighted(text, quotes) {
  const spans = quotes
    .map((quote) => [text.indexOf(quote), quote.length])
    .filter(([start, length]) => start >= 0 && length)
    .sort((a, b) => a[0] - b[0]);
  const pieces = [];
  let reached = 0;
  for (const [start, length] of spans) {
    if (start + length <= reached) continue;
    const from = Math.max(start, reached);
    pieces.push(
      shortened(text.slice(reached, from)),
      h("mark", {}, text.slice(from, start + length)),
    );
    reached = start + length;
  }
  return [...pieces, shortened(text.slice(reached))];
}

function shortened(text) {
  return text.length > 3 * MARGIN ? `${text.slice(0, MARGIN)} […] ${text.slice(-MARGIN)}` : text;
}
