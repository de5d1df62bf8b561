// Light or dark: the system's choice until the button is pressed.

import { byId } from "./dom.js";

const CHOICE = "memorist-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const current = () => localStorage.getItem(CHOICE) ?? (system.matches ? "dark" : "light");

function apply() {
  document.documentElement.dataset.theme = current();
  byId("theme").textContent = current() === "dark" ? "Light" : "Dark";
  byId("theme").setAttribute("aria-label", `${byId("theme").textContent} theme`);
}

export function startTheme() {
  system.addEventListener("change", apply);
  byId("theme").addEventListener("click", () => {
    localStorage.setItem(CHOICE, current() === "dark" ? "light" : "dark");
    apply();
  });
  apply();
}
