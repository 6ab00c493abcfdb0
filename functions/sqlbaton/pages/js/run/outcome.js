// An action's outcome: its error, or why it ran no SQL.

import { addressOf, isServed } from "../common/address.js";
import { element } from "../common/dom.js";
import { commandLine, remark, scopeButton } from "../common/parts.js";
import { counted } from "../common/words.js";
import { failuresAbove, skippedBy } from "./model.js";

/** @import { Action, Rows } from "./model.js" */

const CULPRITS_NAMED = 5;

/** @type {Record<string, string>} */
const WHY_NO_SQL = {
  pending: "It has not started. It waits for its dependencies, and for a place under the cap.",
  running: "Its SQL is being planned, or it waits for another action to release a table.",
  abandoned: "The run's process died before this action had ended.",
  reused: "It was not run, because a run would have changed nothing.",
  skipped: "It did not run, because the run stopped first.",
  disabled: "It is disabled, so it runs nothing.",
  unselected: "It is not part of this run.",
  source: "It is a source, which something outside the project fills.",
};

/** @param {Action} action */
export function outcomeOf(action) {
  const { report, look } = action;
  if (look === "failed") return failureOf(action);
  if (action.waiting) return element("p", { class: "notice warning" }, action.waiting);
  if (action.succeeded_in) return earlierSuccess(action);
  if (report.error) return element("p", { class: "prose" }, report.error);
  const culprits = look === "skipped" ? failuresAbove(action) : [];
  if (culprits.length) return element("p", {}, "It did not run, because ", ...failedList(culprits));
  if (look === "running" && report.type === "python task" && report.started_at) {
    return element("p", {}, "Its Python is running.");
  }
  if (look === "running" && report.type === "declaration") {
    return element("p", {}, "Its age is being checked.");
  }
  return !report.sql.length && look in WHY_NO_SQL && element("p", {}, WHY_NO_SQL[look]);
}

/** @param {Action} action */
function earlierSuccess({ report, succeeded_in: run }) {
  const href = `/runs/${encodeURIComponent(run)}/report${addressOf({ action: report.name })}`;
  const link = isServed() ? element("a", { href }, run) : run;
  return element("p", {}, "It succeeded in run ", link, ", so this run did not repeat it.");
}

/** @param {Action[]} culprits */
function failedList(culprits) {
  const links = culprits.slice(0, CULPRITS_NAMED).map(({ report, label }) => {
    return element("a", { href: addressOf({ action: report.name }) }, label);
  });
  const others = culprits.length - links.length;
  const end = others ? ` and ${counted(others, "other")} failed.` : " failed.";
  return [...links.flatMap((link) => [" and ", link]).slice(1), end];
}

/** @param {Action} action */
function failureOf(action) {
  const { report, source, command } = action;
  const skipped = skippedBy(action).length;
  const listing = scopeButton(`skipped:${report.name}`, `${counted(skipped, "action")} skipped`);
  return element(
    "div",
    { class: "failure" },
    element("pre", { class: "error" }, report.error),
    source && element("pre", { class: "source-line" }, source),
    report.first_rows && rowTable(report.first_rows, report.failing_rows ?? 0),
    command && commandLine(command),
    skipped > 0 && remark(listing, " as a result."),
  );
}

/**
 * @param {Rows} rows
 * @param {number} total
 */
function rowTable({ columns, cells }, total) {
  /** @param {string | null} text */
  const cell = (text) => element("td", text === null ? { class: "null" } : {}, text ?? "NULL");
  const which = cells.length < total ? `The first ${cells.length}` : "The";
  const table = element(
    "table",
    {},
    element("caption", {}, `${which} failing rows, as this run found them`),
    element("thead", {}, element("tr", {}, ...columns.map((name) => element("th", {}, name)))),
    element("tbody", {}, ...cells.map((row) => element("tr", {}, ...row.map(cell)))),
  );
  return element("div", { class: "rows scrolls", tabindex: "0" }, table);
}
