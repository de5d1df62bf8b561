// Calls to the server, and the key that they carry.

import { byId, h } from "./dom.js";
import { ask } from "./dialog.js";
import { inPageTerms } from "./wording.js";

const KEY = "memorist-key";
let asking = null;

export async function call(name, body, signal) {
  const key = sessionStorage.getItem(KEY);
  const response = await send(name, body, key, signal);
  if (response.status === 401) {
    if (key === sessionStorage.getItem(KEY)) await askForKey(key !== null);
    return call(name, body, signal);
  }
  if (response.ok) return response.json();
  const reply = await response.json().catch(() => null);
  throw new Error(inPageTerms(reply?.error?.message ?? `The server answered ${response.status}.`));
}

async function send(name, body, key, signal) {
  const headers = { "Content-Type": "application/json" };
  if (key !== null) headers.Authorization = `Bearer ${key}`;
  try {
    return await fetch(`v1/${name}`, {
      method: "POST",
      headers,
      body: JSON.stringify(body),
      signal,
    });
  } catch (cause) {
    throw new Error("Cannot reach the server. Check that memorist serve is running.", { cause });
  }
}

function askForKey(refused) {
  asking ??= keyDialog(refused).finally(() => (asking = null));
  return asking;
}

async function keyDialog(refused) {
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  const key = await ask({
    title: "This server needs a key",
    body: [
      refused && h("p.problem", { role: "alert" }, "The server refused that key."),
      h("label.field", {}, "API key", input),
      h("p.hint", {}, "It is kept in this tab until you close it."),
    ],
    confirm: "Unlock",
    action() {
      if (/[^ -~]/.test(input.value.trim())) throw new Error("A key has only ASCII characters.");
      return input.value.trim();
    },
  });
  if (key === undefined) throw new Error("This server needs a key. Try again to enter one.");
  sessionStorage.setItem(KEY, key);
  byId("key").hidden = false;
}

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

export function startKeyButton() {
  byId("key").hidden = !hasKey();
  byId("key").addEventListener("click", () => {
    sessionStorage.removeItem(KEY);
    location.replace(location.pathname);
  });
}
