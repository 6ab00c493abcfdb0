// Follows a column through the whole project.

import { reachable } from "../common/neighbours.js";

/**
 * @import { Catalog, Column, Table } from "./model.js"
 * @typedef {ReturnType<typeof traceOf>} Trace
 */

/**
 * Every column that a column's values come from or go to, the nearest first.
 * @param {Catalog} catalog
 * @param {Column} column
 */
export function traceOf({ columns, tables }, column) {
  /** @type {(it: Column) => Column[]} */
  const above = (it) => it.sources.map(([at]) => columns[at]);
  /** @type {(it: Column) => Column[]} */
  const below = (it) => it.targets.map(([at]) => columns[at]);
  const [upstream, downstream] = [reachable(column, above), reachable(column, below)];
  const made = [column, ...upstream];
  const read = [column, ...downstream];
  const links = [
    ...made.flatMap((to) => {
      return to.sources.map(([at, step]) => ({ from: columns[at], to, step, side: "upstream" }));
    }),
    ...read.flatMap((from) => {
      const side = "downstream";
      return from.targets.map(([at, step]) => ({ from, to: columns[at], step, side }));
    }),
  ];
  const uses = read.flatMap((it) => it.decides.map(([at, how]) => ({ table: tables[at], how })));
  const deciders = columns.flatMap((it) => {
    const how = it.decides.filter(([at]) => tables[at] === column.table).map(([, verb]) => verb);
    return how.length && !made.includes(it) ? { column: it, how } : [];
  });
  /** @type {(side: string) => string[]} */
  const stepsOn = (side) => links.flatMap((link) => (link.side === side && link.step) || []);
  return {
    column,
    above,
    below,
    upstream,
    downstream,
    links,
    deciders,
    decided: Map.groupBy(uses, ({ table }) => table),
    hiddenAbove: new Set([...made.flatMap((it) => it.hiddenAbove), ...stepsOn("upstream")]),
    hiddenBelow: new Set([...read.flatMap((it) => it.hiddenBelow), ...stepsOn("downstream")]),
    /** @type {Map<Column | Table, string>} Each highlighted column or table, and its side. */
    sides: new Map([...withSide(downstream, "downstream"), ...withSide(upstream, "upstream")]),
  };
}

/**
 * @param {Column[]} columns
 * @param {string} side
 * @returns {[Column | Table, string][]}
 */
function withSide(columns, side) {
  return columns.flatMap((it) => [it, it.table]).map((it) => [it, side]);
}
