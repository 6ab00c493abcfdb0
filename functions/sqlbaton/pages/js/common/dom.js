// Makes elements. Users' text is never parsed as HTML.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...present(children));
  return made;
}

/** @param {Child[]} children */
export function present(children) {
  return /** @type {(Node | string)[]} */ (children.filter(Boolean));
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** Returns the JSON data that is embedded in a page. */
export function modelOf(page = document) {
  return JSON.parse(page.getElementById("model")?.textContent ?? "");
}

/**
 * Handles clicks on every element with an attribute, including those that are made later.
 * @param {string} attribute
 * @param {(target: HTMLElement, value: string) => void} handle
 */
export function onClick(attribute, handle) {
  addEventListener("click", (event) => {
    const target = event.target instanceof Element && event.target.closest(`[${attribute}]`);
    if (target instanceof HTMLElement) handle(target, target.getAttribute(attribute) ?? "");
  });
}
