// What is being looked at. The browser's history keeps it, so Reload and Back return to it.

// The address never holds stored text or a query, which would outlive a Forget there.
const IN_ADDRESS = ["user", "namespace", "view", "asOf", "offset"];
const BESIDE_ADDRESS = ["query", "session", "selected"];
const listeners = [];

export const state = {
  ...fromHistory(),
  revision: 0, // raised whenever the store may have changed
  server: null, // what this server and key can do
};

function fromHistory() {
  const address = new URLSearchParams(location.hash.slice(1));
  const asOf = Date.parse(address.get("asOf"));
  const offset = Number(address.get("offset"));
  return {
    user: address.get("user"),
    namespace: address.get("namespace"),
    view: address.get("view"),
    asOf: Number.isNaN(asOf) ? null : asOf, // milliseconds, or null for now
    offset: Number.isSafeInteger(offset) && offset > 0 ? offset : 0,
    query: "",
    session: null, // the one session that Sources shows
    selected: null,
    ...history.state,
  };
}

function toHistory(replace) {
  const values = { ...state, offset: state.offset || null };
  if (state.asOf !== null) values.asOf = new Date(state.asOf).toISOString();
  const pairs = (names) => names.filter((n) => values[n] !== null).map((n) => [n, values[n]]);
  const address = `#${new URLSearchParams(pairs(IN_ADDRESS))}`;
  const beside = Object.fromEntries(pairs(BESIDE_ADDRESS));
  history[replace ? "replaceState" : "pushState"](beside, "", address);
}

/** Changes the state, as a step that Back undoes unless `replace` is set. */
export function update(changes, { replace = false } = {}) {
  const changed = Object.keys(changes).filter((name) => state[name] !== changes[name]);
  Object.assign(state, changes);
  const kept = changed.filter((name) => [...IN_ADDRESS, ...BESIDE_ADDRESS].includes(name));
  if (kept.length) toHistory(replace || kept.every((name) => name === "selected"));
  for (const { names, listener } of listeners) {
    if (names.some((name) => changed.includes(name))) listener(changed);
  }
}

export const watch = (names, listener) => listeners.push({ names, listener });
export const reload = (changes = {}, how = {}) =>
  update({ ...changes, revision: state.revision + 1 }, how);

export function startHistory() {
  addEventListener("popstate", () => reload(fromHistory(), { replace: true }));
}

export const owner = () => ({ user_id: state.user, namespace: state.namespace });

/** The store counts microseconds, so the whole of the chosen millisecond is included. */
export function scope() {
  const asOf = state.asOf === null ? null : new Date(state.asOf).toISOString();
  return { ...owner(), as_of: asOf && asOf.replace("Z", "999Z") };
}
