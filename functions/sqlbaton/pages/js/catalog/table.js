// The view of one action or source.

import { addressOf, here, isServed } from "../common/address.js";
import { element, present } from "../common/dom.js";
import {
  codeBlock,
  entry,
  factList,
  remark,
  scopeButton,
  section,
  wrappable,
} from "../common/parts.js";
import { counted } from "../common/words.js";
import { columnTable } from "./columns.js";
import { lineageView } from "./lineage.js";
import { assertionsOn, tallyOf } from "./model.js";
import { lookOf, tableBox, tableDrawing, tablesAround } from "./pictures.js";

/**
 * @import { Catalog, Table } from "./model.js"
 * @import { Trace } from "./trace.js"
 */

const CHECKS_LISTED = 50;

/** @type {Record<string, string>} */
const EXPLANATIONS = {
  "undeclared source": "The project's SQL reads this table by name, and nothing declares it.",
  "metadata view": "BigQuery itself provides this view of metadata, as in INFORMATION_SCHEMA.",
  "side table": "An action's own SQL makes this table, which is not the target of any action.",
};

/**
 * @param {Catalog} catalog
 * @param {Table} table
 * @param {Trace | undefined} trace
 * @param {number} width
 */
export function tableView(catalog, table, trace, width) {
  const description = table.description || EXPLANATIONS[table.type];
  return present([
    element("h2", { class: lookOf(table.type) }, element("span", {}, ...wrappable(table.label))),
    remark(
      element("a", { href: "#" }, "Catalog"),
      ` / ${table.name} · ${tableBox(table).note}`,
      ...linkToRun(table),
    ),
    description && element("p", { class: "prose" }, description),
    settingsOf(table),
    errorsOf(table),
    trace
      ? section(`Lineage of ${trace.column.name}`, ...lineageView(trace, width))
      : section("Graph", ...graphOf(table, width)),
    section("Columns", ...columnTable(table, trace?.column)),
    section("Assertions and tests", ...checksOf(table)),
    section("Code", ...codeOf(catalog, table)),
  ]);
}

/** @param {Table} table */
function linkToRun({ name, canonical, file, type }) {
  if (!isServed() || !file || type === "source") return [];
  const place = { action: canonical || name, file };
  const href = `/runs/latest/report?${new URLSearchParams(place)}${addressOf(place)}`;
  return [" · ", element("a", { href }, "In its latest run")];
}

/** @param {Table} table */
function settingsOf({ file, tags, schedules, reservation, facts }) {
  /** @type {(kind: string, names: string[]) => HTMLElement | false} */
  const scopes = (kind, names) => {
    const buttons = names.map((name) => scopeButton(`${kind}:${name}`, name));
    return names.length > 0 && element("span", {}, ...buttons.flatMap((it) => [", ", it]).slice(1));
  };
  return factList(
    [
      ["File", file],
      ["Tags", scopes("tag", tags)],
      ["Schedules", scopes("schedule", schedules)],
      ["Reservation", scopes("reservation", reservation ? [reservation] : [])],
      ...facts,
    ],
    "brief",
  );
}

/** @param {Table} table */
function errorsOf({ errors }) {
  const title = `${counted(errors.length, "error")} in its SQL may hide columns and lineage.`;
  const messages = element("pre", { class: "error" }, errors.join("\n"));
  return (
    errors.length > 0 && element("div", { class: "failure" }, element("h3", {}, title), messages)
  );
}

/**
 * @param {Table} table
 * @param {number} width
 */
function graphOf(table, width) {
  if (!table.above.length && !table.below.length) return [];
  /** @param {"above" | "below"} side */
  const listing = (side) => {
    const near = table[side];
    return near.length ? scopeButton(`${side}:${table.name}`, tallyOf(near)) : "none";
  };
  const advice = table.columns.length ? " Choose a column below to follow it." : "";
  return [
    remark(
      "It depends on ",
      listing("above"),
      " and is needed by ",
      listing("below"),
      `. The nearest tables are drawn.${advice}`,
    ),
    tableDrawing(tablesAround(table), table, width),
  ];
}

/** @param {Table} table */
function checksOf(table) {
  const assertions = assertionsOn(table);
  const all = scopeButton(`below:${table.name}`, `List all ${assertions.length}`);
  return [
    ...assertions
      .slice(0, CHECKS_LISTED)
      .map((it) => entry({ ...tableBox(it), note: it.description })),
    assertions.length > CHECKS_LISTED && remark(all),
    table.unit_tests.length > 0 && remark(`Unit tests: ${table.unit_tests.join(", ")}`),
  ];
}

/**
 * @param {Catalog} catalog
 * @param {Table} table
 */
function codeOf({ files }, table) {
  const source = files.get(table.file);
  const pieces = [...(source === undefined ? [] : [["Source", source]]), ...table.sql];
  if (!pieces.length) return [];
  const chosen = pieces.find(([title]) => title === here().get("code")) ?? pieces[0];
  const tabs = pieces.map(([title]) => {
    const href = addressOf({ action: table.name, column: here().get("column") ?? "", code: title });
    return element("a", { href, "aria-current": String(title === chosen[0]) }, title);
  });
  const caption = chosen[1] === source ? table.file : "BigQuery SQL";
  return [
    element("nav", { class: "tabs", "aria-label": "Code" }, ...tabs),
    codeBlock(caption, chosen[1]),
  ];
}
