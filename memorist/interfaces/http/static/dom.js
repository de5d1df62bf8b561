// Building elements. Strings only ever become text nodes and attribute values.

export const byId = (id) => document.getElementById(id);

/** `h("p.hint.wide", { title, onclick }, ...children)`. Empty values are left out. */
export const h = builder((tag) => document.createElement(tag));
export const svg = builder((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));

function builder(create) {
  return (selector, { style = {}, ...attributes } = {}, ...children) => {
    const [tag, ...classes] = selector.split(".");
    const element = create(tag);
    if (classes.length) element.classList.add(...classes);
    for (const [name, value] of Object.entries(attributes)) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (isPresent(value)) element.setAttribute(name, value);
    }
    // The page's policy forbids style attributes, but not this.
    for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
    element.append(...nodes(children));
    return element;
  };
}

/** Replaces the children. The keyboard's focus stays on the control with the same `data-key`. */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...nodes(children));
  if (key) withKey(parent, key)?.focus({ preventScroll: true });
}

export const withKey = (parent, key) => parent.querySelector(`[data-key="${CSS.escape(key)}"]`);

const isPresent = (value) => value !== null && value !== undefined && value !== false;
const nodes = (children) => children.flat(Infinity).filter(isPresent);
