// The view of one action of a run.

import { addressOf, isServed } from "../common/address.js";
import { element, present } from "../common/dom.js";
import { codeBlock, factList, remark, scopeButton, section, wrappable } from "../common/parts.js";
import { counted } from "../common/words.js";
import { inReadingOrder } from "./model.js";
import { outcomeOf } from "./outcome.js";
import { actionBox, actionEntry, graphAround, timeTaken } from "./pictures.js";

/** @import { Action, Run } from "./model.js" */

const ASSERTIONS_LISTED = 20;

/**
 * @param {Run} run
 * @param {Action} action
 * @param {number} width
 */
export function actionView(run, action, width) {
  const { report, look, label, description } = action;
  const kind = [report.name, actionBox(action).note, action.critical && "on the critical path"];
  const output = report.output.join("\n");
  const inCatalog = element(
    "a",
    { href: `/catalog${addressOf({ action: action.canonical, file: action.file })}` },
    "Catalog",
  );
  return present([
    element("a", { href: "#" }, "← Overview"),
    element("h2", { class: actionBox(action).look }, ...wrappable(label)),
    remark(kind.filter(Boolean).join(" · "), ...(isServed() ? [" · ", inCatalog] : [])),
    description && element("p", { class: "prose" }, description),
    outcomeOf(action),
    factList([
      ["File", action.file],
      [look === "running" ? "Running for" : "Took", timeTaken(run, action)],
      ...action.facts,
    ]),
    section("Output", output && codeBlock("The last lines that it wrote", output)),
    section("SQL", ...steps(run, action)),
    section("Graph", ...surroundings(action, width)),
    section("Assertions", ...assertionsOf(run, action)),
    section("Columns", action.columns.length > 0 && columnTable(action)),
  ]);
}

/**
 * @param {Run} run
 * @param {Action} action
 */
function steps(run, { report: { sql, step_count: planned } }) {
  const total = Math.max(planned, sql.length);
  const dialect = run.local ? "BigQuery SQL, before translation for DuckDB" : "BigQuery SQL";
  const unsent = sql.length && total - sql.length;
  return [
    ...sql.map((text, step) => {
      return codeBlock(total > 1 ? `Step ${step + 1} of ${total} · ${dialect}` : dialect, text);
    }),
    unsent > 0 && remark(`${counted(unsent, "later step")} did not run.`),
  ];
}

/**
 * @param {Action} action
 * @param {number} width
 */
function surroundings(action, width) {
  if (!action.above.length && !action.below.length) return [];
  /** @param {"above" | "below"} side */
  const listing = (side) => {
    const count = action[side].length;
    return count ? scopeButton(`${side}:${action.report.name}`, counted(count, "action")) : "none";
  };
  const needs = action.selected ? ["It depends on ", listing("above"), ". "] : [];
  return [
    remark(...needs, "In this run it is needed by ", listing("below"), ". The nearest are drawn."),
    graphAround(action, width),
  ];
}

/**
 * @param {Run} run
 * @param {Action} action
 */
function assertionsOf(run, action) {
  const assertions = inReadingOrder(action.below.filter((it) => it.report.type === "assertion"));
  const unlisted = assertions.length - ASSERTIONS_LISTED;
  return [
    ...assertions.slice(0, ASSERTIONS_LISTED).map((it) => actionEntry(run, it)),
    unlisted > 0 && remark(`And ${counted(unlisted, "other")}.`),
  ];
}

/** @param {Action} action */
function columnTable({ columns }) {
  const rows = columns.map(({ path, description }) =>
    element(
      "tr",
      {},
      element("td", {}, element("code", {}, path.join("."))),
      element("td", { class: "prose" }, description),
    ),
  );
  return element("table", {}, element("tbody", {}, ...rows));
}
