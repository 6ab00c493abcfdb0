// Starts a run's page.

import { addressOf, amendAddress, findAddressed, here } from "../common/address.js";
import { byId, modelOf } from "../common/dom.js";
import { Finder } from "../common/finder.js";
import { keepCurrent, showElapsed } from "../common/live.js";
import { patch } from "../common/patch.js";
import { reveal, startViews } from "../common/views.js";
import { counted } from "../common/words.js";
import { actionView } from "./action.js";
import { inScope, linkedRun, matching } from "./model.js";
import { actionEntry, runGraph } from "./pictures.js";

/** @import { Action } from "./model.js" */

/** @type {Map<string, (a: Action, b: Action) => number>} */
const ORDERS = new Map([
  ["duration", (a, b) => (b.seconds ?? -1) - (a.seconds ?? -1)],
  ["name", (a, b) => a.label.localeCompare(b.label)],
]);

let run = linkedRun(modelOf());
const sort = /** @type {HTMLSelectElement} */ (byId("sort"));
const finder = new Finder((scope, query) => {
  const [actions, title] = inScope(run, scope);
  const found = matching(actions, query).toSorted(ORDERS.get(sort.value) ?? (() => 0));
  const all = `${counted(actions.length, "action")} ${title}`.trim();
  return {
    tally: query ? `${found.length.toLocaleString("en")} of ${all}` : all,
    length: found.length,
    first: (limit) => found.slice(0, limit).map((action) => actionEntry(run, action)),
  };
});

function showRun() {
  const name = here().get("action") ?? "";
  const action = findAddressed(run.named);
  const missing = name && !action ? `This run has no action named "${name}".` : "";
  const view = reveal(action ? "action" : "overview", missing);
  if (action) patch(view, actionView(run, action, view.clientWidth));
  else patch(byId("graph"), runGraph(run, view.clientWidth));
  if (ORDERS.has(here().get("sort") ?? "")) sort.value = here().get("sort") ?? "";
  amendAddress({ sort: sort.value });
  finder.current = [addressOf({ action: action?.report.name })];
  finder.draw();
  showElapsed();
  return view;
}

sort.addEventListener("change", () => {
  amendAddress({ sort: sort.value });
  finder.narrow(finder.scope);
});
startViews(finder, showRun);
keepCurrent((page) => {
  run = linkedRun(modelOf(page));
  showRun();
});
