// A modal question.

import { fill, h } from "./dom.js";

/**
 * Gives the result of `action`, or undefined if cancelled. If the action throws, the dialog shows
 * why and stays open, so that nothing typed is lost.
 */
export function ask({ title, body, confirm, danger = false, action }) {
  const problem = h("div");
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const submit = h(danger ? "button.danger.solid" : "button.solid", {}, confirm);
  const form = h("form", {}, h("h2", {}, title), body, problem, h("footer", {}, cancel, submit));
  const dialog = h("dialog", { "aria-label": title }, form);
  let outcome = Promise.resolve();

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit.disabled = cancel.disabled = true;
    outcome = attempt();
  });

  async function attempt() {
    try {
      const result = await action();
      dialog.close();
      return result;
    } catch (error) {
      fill(problem, h("p.problem", { role: "alert" }, error.message));
      submit.disabled = cancel.disabled = false;
      // Escape does not stop a request, so its failure must still be seen.
      if (!dialog.open) dialog.showModal();
    }
  }

  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", async () => {
      const result = await outcome;
      if (dialog.open) return;
      dialog.remove();
      resolve(result);
    });
  });
}
