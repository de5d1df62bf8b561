// Starts the controls, and redraws the open view whenever the state changes.

import { startKeyButton } from "./api.js";
import { startDetail } from "./detail.js";
import { byId } from "./dom.js";
import { graphView } from "./graph.js";
import { loader } from "./loading.js";
import { clearMessages, empty } from "./parts.js";
import { loadPickers, startPickers } from "./pickers.js";
import { profileView } from "./profile.js";
import { searchView, startSearch } from "./search.js";
import { sessionsView } from "./sessions.js";
import { showSpan, startSlider } from "./slider.js";
import { owner, reload, scope, state, watch } from "./state.js";
import { showCount, startTabs } from "./tabs.js";
import { startTheme } from "./theme.js";
import { NOTES_PER_PAGE, timelineView } from "./timeline.js";
import { hasFailed, workView } from "./work.js";

const VIEWS = {
  profile: profileView,
  notes: timelineView,
  graph: graphView,
  sources: sessionsView,
  search: searchView,
  work: workView,
};
let surveyed = null;

/** What no slider or tab changes is read once for each revision. */
async function survey(read) {
  await loadPickers(read);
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
  if (!graph.first_at) {
    return empty(
      "Nothing is stored here yet",
      "Send messages to POST /v1/remember, or chat through this server's proxy. Then press Refresh.",
      '{"user_id": "ana", "messages": "I live in Porto."}',
    );
  }
  return VIEWS[Object.hasOwn(VIEWS, state.view) ? state.view : "profile"](read, graph);
}

for (const start of [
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
watch(["view", "asOf", "offset", "query", "revision"], load);
watch(["view", "offset", "query"], () => byId("view").scrollTo(0, 0));
watch(["user", "namespace"], clearMessages);
byId("refresh").addEventListener("click", () => reload({ offset: 0 }));
addEventListener("hashchange", () => location.reload());
load();
