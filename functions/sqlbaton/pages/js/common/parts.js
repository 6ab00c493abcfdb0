// Small parts that several views have. templates/parts.html has some of the same parts.

import { element, onClick } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * A section, unless it would be empty.
 * @param {string} title
 * @param {Child[]} contents
 */
export function section(title, ...contents) {
  const heading = element("h3", {}, title);
  return contents.some(Boolean) && element("section", { "data-key": title }, heading, ...contents);
}

/** @param {Child[]} contents */
export function remark(...contents) {
  return element("p", { class: "quiet" }, ...contents);
}

/**
 * A name that may wrap after its underscores and dots.
 * @param {string} label
 */
export function wrappable(label) {
  return label.split(/(?<=[_.])/).flatMap((part) => [part, element("wbr", {})]);
}

/**
 * A line in a list of actions or columns.
 * @param {{href: string, look: string, title: string, label: string, note?: string}} subject
 * @param {Child} [aside]
 */
export function entry({ href, look, title, label, note }, aside) {
  const small = note && element("small", {}, ...wrappable(note));
  return element(
    "a",
    { class: `entry ${look}`, href, title },
    element("span", { class: "name" }, ...wrappable(label), small),
    aside && element("span", { class: "took" }, aside),
  );
}

/**
 * A button that lists a scope in the finder.
 * @param {string} scope
 * @param {string} text
 */
export function scopeButton(scope, text, look = "link") {
  return element("button", { class: look, "data-scope": scope }, text);
}

/** @param {[string, Child][]} facts A fact without a value is left out. */
export function factList(facts, look = "") {
  const pairs = facts
    .filter(([, value]) => value)
    .map(([label, value]) => [element("dt", {}, label), element("dd", {}, value)]);
  const terms = look ? pairs.map((pair) => element("div", {}, ...pair)) : pairs.flat();
  return element("dl", { class: `facts ${look}` }, ...terms);
}

/**
 * @param {string} caption
 * @param {string} code
 */
export function codeBlock(caption, code) {
  const lines = code.split("\n").map((_, index) => index + 1);
  const numbers = element("pre", { class: "numbers", "aria-hidden": "true" }, lines.join("\n"));
  const text = element("pre", { class: "text" }, code);
  const body = element("div", { class: "scrolls", tabindex: "0" }, numbers, text);
  return element("div", { class: "sql copyable" }, remark(caption), copyButton(), body);
}

/** @param {[string, string]} command Its purpose and its text. */
export function commandLine([purpose, text]) {
  const code = element("code", { class: "text" }, text);
  const line = element("div", { class: "copyable" }, code, copyButton());
  return element("div", { class: "command" }, remark(`${purpose}:`), line);
}

function copyButton() {
  return element("button", { "data-copy": "", "aria-live": "polite" }, "Copy");
}

export function handleCopyButtons() {
  onClick("data-copy", async (button) => {
    const source = /** @type {Element} */ (button.parentElement?.querySelector(".text"));
    try {
      await navigator.clipboard.writeText(source.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      // The browser may deny access to the clipboard, so select the text for the reader to copy.
      getSelection()?.selectAllChildren(source);
      button.textContent = "Selected";
    }
  });
}
