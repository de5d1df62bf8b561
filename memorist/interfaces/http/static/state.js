// What is being looked at. The address keeps the user, namespace and view, and never stored text.

const address = new URLSearchParams(location.hash.slice(1));
const listeners = [];

export const state = {
  user: address.get("user"),
  namespace: address.get("namespace"),
  view: address.get("view"),
  asOf: null, // milliseconds, or null for now
  offset: 0,
  query: "",
  selected: null,
  revision: 0, // raised whenever the store may have changed
};

export function update(changes) {
  const changed = Object.keys(changes).filter((name) => state[name] !== changes[name]);
  Object.assign(state, changes);
  const kept = ["user", "namespace", "view"].filter((name) => state[name] !== null);
  if (kept.some((name) => changed.includes(name))) {
    history.replaceState(null, "", `#${new URLSearchParams(kept.map((n) => [n, state[n]]))}`);
  }
  for (const { names, listener } of listeners) {
    if (names.some((name) => changed.includes(name))) listener(changed);
  }
}

export const watch = (names, listener) => listeners.push({ names, listener });
export const reload = (changes = {}) => update({ ...changes, revision: state.revision + 1 });

export const owner = () => ({ user_id: state.user, namespace: state.namespace });

/** The store counts microseconds, so the whole of the chosen millisecond is included. */
export function scope() {
  const asOf = state.asOf === null ? null : new Date(state.asOf).toISOString();
  return { ...owner(), as_of: asOf && asOf.replace("Z", "999Z") };
}
