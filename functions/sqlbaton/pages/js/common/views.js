// Moves between a page's overview and the view of one action, as the address says.

import { here } from "./address.js";
import { byId } from "./dom.js";
import { centreDrawings } from "./graph.js";
import { handleCopyButtons } from "./parts.js";

/** @import { Finder } from "./finder.js" */

/**
 * Shows one of the two views, and says so if the address named something that is not there.
 * @param {"overview" | "action"} id
 * @param {string} missing
 */
export function reveal(id, missing) {
  byId("overview").hidden = id !== "overview";
  byId("action").hidden = id !== "action";
  byId("missing").hidden = !missing;
  byId("missing").textContent = missing;
  return byId(id);
}

/**
 * @param {Finder} finder
 * @param {() => HTMLElement} show Draws the view that the address names, and returns it.
 */
export function startViews(finder, show) {
  let overviewOffset = 0;
  let chosen = ""; // The address of the last clicked link, to tell it from a pasted address.
  const follow = () => {
    finder.followAddress(chosen === (location.hash || "#"));
    chosen = "";
    const view = show();
    centreDrawings(view);
    return view;
  };
  addEventListener("scroll", () => {
    if (!here().has("action") && !byId("overview").hidden) overviewOffset = scrollY;
  });
  addEventListener("hashchange", ({ oldURL }) => {
    const before = new URLSearchParams(new URL(oldURL).hash.slice(1));
    const view = follow();
    if (["action", "column"].every((part) => before.get(part) === here().get(part))) return;
    scrollTo(0, view.id === "overview" ? overviewOffset : 0);
    if (here().has("column")) view.querySelector(".drawing")?.scrollIntoView({ block: "nearest" });
    // A visible list keeps the focus, so that the arrow keys move on to the next action.
    const browsing = finder.results.contains(document.activeElement);
    if (!(browsing && finder.results.checkVisibility())) view.focus({ preventScroll: true });
  });
  addEventListener("click", ({ target }) => {
    chosen = (target instanceof Element && target.closest("a")?.getAttribute("href")) || "";
  });
  handleKeys(finder, () => (location.hash = chosen = "#"));
  handleCopyButtons();
  follow();
}

/**
 * @param {Finder} finder
 * @param {() => void} goBack
 */
function handleKeys(finder, goBack) {
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape" && here().has("action")) goBack();
    else if (isForTheList(event) && finder.takeFocus()) event.preventDefault();
    else if (event.key === "/" && event.target !== finder.search) {
      event.preventDefault();
      finder.search.focus();
      finder.search.select();
    }
  });
}

/**
 * Whether an arrow key should move to the list. The focused element may need the key itself.
 * @param {KeyboardEvent} event
 */
function isForTheList({ key, shiftKey, target }) {
  const isTaken = target instanceof Element && target.closest('#finder, [tabindex="0"]');
  return ["ArrowDown", "ArrowUp"].includes(key) && !shiftKey && !isTaken;
}
