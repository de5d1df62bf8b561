// A modal question.

import { fill, h } from "./dom.js";

/**
 * Gives the result of `action`, or undefined if cancelled. If the action throws, the dialog shows
 * why and stays open, so that nothing typed is lost. It cannot be confirmed until `ready` resolves.
 * If `stop` labels a button, that ends the wait for `action(signal)` by aborting the signal.
 */
export function ask({ title, body, confirm, danger = false, ready, stop, action }) {
  const waiting = new AbortController();
  const problem = h("div");
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const submit = h(danger ? "button.danger.solid" : "button.solid", {}, confirm);
  const form = h("form", {}, h("h2", {}, title), body, problem, h("footer", {}, cancel, submit));
  const dialog = h("dialog", { "aria-label": title }, form);
  let outcome = Promise.resolve();
  const showProblem = (error) => fill(problem, h("p.problem", { role: "alert" }, error.message));

  if (ready) {
    submit.disabled = true;
    ready.then(() => (submit.disabled = false), showProblem);
  }
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit.disabled = true;
    if (stop) cancel.textContent = stop;
    else cancel.disabled = true;
    outcome = attempt();
  });

  async function attempt() {
    try {
      const result = await action(waiting.signal);
      dialog.close();
      return result;
    } catch (error) {
      showProblem(error);
      cancel.textContent = "Cancel";
      submit.disabled = cancel.disabled = false;
      // Escape does not stop a request, so its failure must still be seen.
      if (!dialog.open) dialog.showModal();
    }
  }

  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", async () => {
      if (stop) waiting.abort();
      const result = await outcome;
      if (dialog.open) return;
      dialog.remove();
      resolve(result);
    });
  });
}
