// The Usage view: the model calls that this memory has cost, by agent.

import { h } from "./dom.js";
import { counted, number } from "./format.js";
import { empty } from "./parts.js";
import { owner } from "./state.js";

const COLUMNS = {
  calls: "Calls",
  input_tokens: "Tokens in",
  output_tokens: "Tokens out",
  bad_replies: "Rejected",
  failures: "Given up",
};

export async function usageView(read) {
  const usage = await read("usage", { user_id: owner().user_id });
  const agents = Object.entries(usage.by_agent);
  if (!agents.length) return empty("No model calls", "None has been counted for this user.");
  const summary = [
    h("strong", {}, counted(usage.calls, "model call")),
    " · so far, in all of this user's namespaces",
  ];
  const headings = ["Agent", ...Object.values(COLUMNS)];
  const table = h(
    "table.usage",
    {},
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        headings.map((name) => h("th", { scope: "col" }, name)),
      ),
    ),
    h("tbody", {}, agents.map(row)),
    h("tfoot", {}, row(["All", usage])),
  );
  return [h("div.pager", {}, h("p", {}, summary)), table];
}

function row([name, spent]) {
  const cells = Object.keys(COLUMNS).map((column) => h("td", {}, number(spent[column])));
  return h("tr", {}, h("th", { scope: "row" }, name), cells);
}
