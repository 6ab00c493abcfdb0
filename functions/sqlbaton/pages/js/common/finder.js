// The list at the side, with its search and its scope.

import { amendAddress, here } from "./address.js";
import { byId, element, onClick } from "./dom.js";
import { patch } from "./patch.js";

/**
 * @typedef {object} Listing
 * @property {string} tally A summary of the list, such as "3 actions".
 * @property {number} length
 * @property {(limit: number) => HTMLElement[]} first Draws that many entries.
 *
 * @typedef {(scope: string, query: string) => Listing} Lister
 */

const ENTRIES_AT_A_TIME = 200;

export class Finder {
  search = /** @type {HTMLInputElement} */ (byId("search"));
  results = byId("results");
  scope = "";
  limit = ENTRIES_AT_A_TIME;
  /** @type {string[]} Addresses of the open view. The first one in the list is highlighted. */
  current = [];

  /** @param {Lister} list */
  constructor(list) {
    this.list = list;
    this.search.addEventListener("input", () => this.narrow(this.scope));
    byId("clear").addEventListener("click", () => this.enter(""));
    byId("browse").addEventListener("click", () => this.expand(!this.results.checkVisibility()));
    byId("finder").addEventListener("keydown", (event) => this.onKey(event));
    onClick("data-scope", (button, scope) =>
      this.enter(button.ariaPressed === "true" ? "" : scope),
    );
    onClick("data-more", () => this.showMore());
  }

  /** @param {boolean} isFromPage An internal link that names no list keeps the current list. */
  followAddress(isFromPage) {
    const place = here();
    if (!isFromPage || place.has("list") || place.has("q")) {
      this.scope = place.get("list") ?? "";
      this.search.value = place.get("q") ?? "";
    }
    this.expand(!place.has("action") && (place.has("list") || place.has("q")));
    amendAddress({ list: this.scope, q: this.search.value });
  }

  /**
   * Lists a whole scope, and moves the focus to the list.
   * @param {string} scope
   */
  enter(scope) {
    this.search.value = "";
    this.narrow(scope);
    (this.entries()[0] ?? this.search).focus();
  }

  /** @param {string} scope */
  narrow(scope) {
    this.scope = scope;
    this.limit = ENTRIES_AT_A_TIME;
    amendAddress({ list: scope, q: this.search.value });
    this.expand(true);
    this.draw();
    this.results.scrollTop = 0;
  }

  /** @param {boolean} isOpen On a phone the list starts collapsed. */
  expand(isOpen) {
    byId("browse").ariaExpanded = String(isOpen);
  }

  draw() {
    const query = this.search.value.trim();
    const { tally, length, first } = this.list(this.scope, query);
    if (byId("count").textContent !== tally) byId("count").textContent = tally;
    byId("clear").hidden = !query && !this.scope;
    const more = length > this.limit ? [element("button", { "data-more": "" }, "Show more")] : [];
    patch(this.results, [...first(this.limit), ...more]);
    for (const chip of document.querySelectorAll(".chip[data-scope]")) {
      chip.ariaPressed = String(chip.getAttribute("data-scope") === this.scope);
    }
    const entries = this.entries();
    const [open] = this.current.flatMap((address) => {
      return entries.filter((link) => link.getAttribute("href") === address);
    });
    for (const link of entries) {
      link.ariaCurrent = String(link === open);
      link.tabIndex = link === (open ?? entries[0]) ? 0 : -1; // Arrow keys reach the rest.
    }
  }

  showMore() {
    const next = this.limit;
    this.limit *= 2;
    this.draw();
    this.entries()[next].focus();
  }

  entries() {
    return [...this.results.querySelectorAll("a")];
  }

  /** Focuses the open view's entry, or else the first entry. Returns whether that worked. */
  takeFocus() {
    const link = this.entries().find(({ tabIndex }) => tabIndex === 0);
    link?.focus();
    return link === document.activeElement;
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.isComposing || event.target instanceof HTMLSelectElement) return;
    const listed = this.results.querySelectorAll("a, button");
    const stops = /** @type {HTMLElement[]} */ ([this.search, ...listed]);
    const at = stops.findIndex((stop) => stop === event.target);
    if (event.key === "ArrowDown") stops[at + 1]?.focus();
    else if (event.key === "ArrowUp") stops[Math.max(at - 1, 0)].focus();
    else if (event.key === "Enter" && at === 0) this.entries()[0]?.click();
    else if (event.key === "Escape" && (this.search.value || this.scope)) {
      this.search.value = "";
      this.narrow("");
      this.search.focus();
    } else return;
    event.preventDefault();
  }
}
