// Starts the controls, and redraws the open view whenever the state changes.

import { hasKey, startKeyButton } from "./api.js";
import { startDetail } from "./detail.js";
import { byId, fill, h } from "./dom.js";
import { graphView } from "./graph.js";
import { loader } from "./loading.js";
import { clearMessages, empty } from "./parts.js";
import { loadPickers, startPickers } from "./pickers.js";
import { profileView } from "./profile.js";
import { searchView, startSearch } from "./search.js";
import { sessionsView } from "./sessions.js";
import { showSpan, startSlider } from "./slider.js";
import { owner, reload, scope, startHistory, state, watch } from "./state.js";
import { clearCounts, showCount, startTabs } from "./tabs.js";
import { startTheme } from "./theme.js";
import { NOTES_PER_PAGE, timelineView } from "./timeline.js";
import { usageView } from "./usage.js";
import { hasFailed, workView } from "./work.js";

const VIEWS = {
  profile: profileView,
  notes: timelineView,
  graph: graphView,
  sources: sessionsView,
  search: searchView,
  work: workView,
  usage: usageView,
};
let surveyed = null;

/** What no slider or tab changes is read once for each revision. */
async function survey(read) {
  await loadPickers(read);
  state.server = await read("abilities", {});
  const work = state.user === null ? [] : await read("pending", owner());
  showCount("work", work.filter((item) => item.state !== "waiting").length, work.some(hasFailed));
  surveyed = state.revision;
}

async function render(read) {
  if (surveyed !== state.revision) await survey(read);
  const page = { limit: NOTES_PER_PAGE, offset: state.offset };
  const graph = state.user === null ? {} : await read("graph", { ...scope(), ...page });
  showSpan(graph);
  showCount("notes", graph.total);
  showCount("sources", graph.total_sources);
  if (!graph.first_at) return nothingStored();
  return VIEWS[Object.hasOwn(VIEWS, state.view) ? state.view : "profile"](read, graph);
}

function nothingStored() {
  const whose = state.server.is_tied ? {} : { user_id: state.user ?? "ana" };
  if (![null, "default"].includes(state.namespace)) whose.namespace = state.namespace;
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const command = [
    `curl ${quoted(new URL("v1/remember", location).href)}`,
    "-H 'Content-Type: application/json'",
    hasKey() && '-H "Authorization: Bearer $MEMORIST_SERVER_KEY"',
    `-d ${quoted(JSON.stringify({ ...whose, messages: "I live in Porto." }))}`,
  ];
  const advice = "Store a first message with this command, then press Refresh.";
  return empty("Nothing is stored here yet", advice, command.filter(Boolean).join(" \\\n  "));
}

/** Nothing of one memory may stay under another's name while that loads, or fails to. */
function clearPage() {
  fill(byId("view"), h("p.hint.loading", {}, "Loading…"));
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  clearMessages();
  clearCounts();
  showSpan({});
}

for (const start of [
  startHistory,
  startTheme,
  startKeyButton,
  startPickers,
  startSlider,
  startTabs,
  startSearch,
  startDetail,
]) {
  start();
}
const load = loader(byId("view"), render);
watch(["user", "namespace"], clearPage);
watch(["view", "asOf", "offset", "query", "session", "revision"], load);
watch(["view", "offset", "query", "session"], () => {
  byId("view").scrollTo(0, 0);
  scrollTo(0, 0);
});
byId("refresh").addEventListener("click", () => reload());
load();
