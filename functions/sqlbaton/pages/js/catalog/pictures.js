// Draws a table as a list entry or a box, and draws the graph around a table.

import { addressOf } from "../common/address.js";
import { dependencyDrawing } from "../common/graph.js";
import { neighbourhood } from "../common/neighbours.js";

/** @import { Table } from "./model.js" */

const LOOKS = new Map([
  ["source", "is-source"],
  ["undeclared source", "is-source"],
  ["metadata view", "is-source"],
  ["table", "is-table"],
  ["side table", "is-table"],
  ["view", "is-view"],
  ["materialized view", "is-view"],
  ["incremental table", "is-history"],
  ["snapshot", "is-snapshot"],
  ["assertion", "is-assertion"],
  ["python task", "is-python"],
]);

/** @param {string} type */
export function lookOf(type) {
  return `typed ${LOOKS.get(type) ?? "is-operation"}`;
}

/** @param {Table} table */
export function tableBox({ name, label, type, disabled }) {
  const note = disabled ? `disabled ${type}` : type;
  return { href: addressOf({ action: name }), look: lookOf(type), title: name, label, note };
}

/**
 * A table's neighbours, without assertions, which are listed elsewhere and would crowd the graph.
 * @param {Table} centre
 */
export function tablesAround(centre) {
  return neighbourhood(centre, ({ type, below }) => (type === "assertion" ? -1 : below.length));
}

/**
 * @param {Table[]} tables
 * @param {Table | undefined} focus
 * @param {number} width
 */
export function tableDrawing(tables, focus, width) {
  return dependencyDrawing(tables, tableBox, focus, width);
}
