// Changes part of a page in place, so that focus, selection and scrolling survive.

import { element } from "./dom.js";

/**
 * @param {Element} parent
 * @param {(Node | string)[]} children The parent's new children.
 */
export function patch(parent, children) {
  const focused = document.activeElement;
  patchChildren(parent, element("div", {}, ...children));
  // An element that moves loses the focus.
  if (focused instanceof HTMLElement && focused.isConnected) focused.focus({ preventScroll: true });
}

/**
 * @param {Node} old
 * @param {Node} wanted
 */
function patchChildren(old, wanted) {
  const spare = Map.groupBy([...old.childNodes].reverse(), identityOf);
  const children = [...wanted.childNodes].map((child) => {
    const kept = spare.get(identityOf(child))?.pop();
    if (kept && !kept.isEqualNode(child)) patchNode(kept, child);
    return kept ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = old.firstChild;
  for (const child of children) {
    if (child === next) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

/**
 * @param {Node} old
 * @param {Node} wanted
 */
function patchNode(old, wanted) {
  if (!(old instanceof Element && wanted instanceof Element)) {
    old.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    // The page's policy lets a script change a style, but not through the attribute.
    if (name === "style" && old instanceof HTMLElement) old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  patchChildren(old, wanted);
}

/** @param {Node} node */
function identityOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const key = node.id || node.getAttribute("data-key") || node.getAttribute("href");
  return `${node.nodeName} ${key ?? node.classList[0]}`;
}
