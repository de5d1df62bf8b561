// Choosing a user and a namespace.

import { ask } from "./dialog.js";
import { byId, fill, h } from "./dom.js";
import { number } from "./format.js";
import { reload, state, update, watch } from "./state.js";

const MOST_USERS = 500;
const ANOTHER = ""; // No id is empty.

/** Fills both pickers, and settles on a user and a namespace if none is chosen. */
export async function loadPickers(read) {
  const users = await read("users", { limit: MOST_USERS + 1 });
  const user = state.user ?? users[0] ?? null;
  const more = `The first ${number(MOST_USERS)} are listed. Enter another…`;
  const another = users.length > MOST_USERS && h("option", { value: ANOTHER }, more);
  offer(byId("user"), users.slice(0, MOST_USERS), user, another);

  const namespaces = user === null ? [] : await read("namespaces", { user_id: user });
  const usual = namespaces.includes("default") ? "default" : namespaces[0];
  const namespace = state.namespace ?? usual ?? null;
  offer(byId("namespace"), namespaces, namespace);
  update({ user, namespace }, { replace: true });
}

function offer(select, names, chosen, last) {
  const all = chosen === null || names.includes(chosen) ? names : [chosen, ...names];
  fill(
    select,
    all.map((name) => h("option", { value: name }, name)),
    last,
  );
  select.value = chosen;
  select.disabled = !all.length;
}

function showChosen(select, chosen) {
  if ([...select.options].some((option) => option.value === chosen)) select.value = chosen;
  else offer(select, [], chosen);
}

function askForUser() {
  const input = h("input", { required: true });
  const body = h("label.field", {}, "User id", input);
  return ask({ title: "Open a user", body, confirm: "Open", action: () => input.value });
}

export function startPickers() {
  const afresh = { asOf: null, offset: 0, selected: null, session: null, query: "" };
  // Back changes them too, and the lists may then fail to load.
  watch(["user", "namespace"], () => {
    showChosen(byId("user"), state.user);
    showChosen(byId("namespace"), state.namespace);
  });
  byId("user").addEventListener("change", async ({ target }) => {
    const user = target.value === ANOTHER ? await askForUser() : target.value;
    if (user === undefined) target.value = state.user;
    else reload({ ...afresh, user, namespace: null, view: null });
  });
  byId("namespace").addEventListener("change", ({ target }) =>
    reload({ ...afresh, namespace: target.value, view: null }),
  );
}
