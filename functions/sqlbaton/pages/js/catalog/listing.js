// What the finder lists: tables by dataset, or the tables and columns that a search finds.

import { element } from "../common/dom.js";
import { entry } from "../common/parts.js";
import { containsAll, counted } from "../common/words.js";
import { withoutFields } from "./columns.js";
import { addressOfColumn, tallyOf } from "./model.js";
import { tableBox } from "./pictures.js";

/**
 * @import { Listing } from "../common/finder.js"
 * @import { Catalog, Column, Table } from "./model.js"
 * @import { Trace } from "./trace.js"
 */

/** @type {Map<string, (table: Table) => string[]>} For each kind of group, a table's groups. */
export const GROUPS = new Map([
  ["type", (table) => [table.type]],
  ["dataset", (table) => [table.dataset]],
  ["tag", (table) => table.tags],
  ["schedule", (table) => table.schedules],
  ["reservation", (table) => [table.reservation]],
]);

/**
 * @param {Catalog} catalog
 * @param {Trace | undefined} trace
 * @param {string} scope A group as "KIND:NAME", "above:NAME", "below:NAME", or a side of the trace.
 * @param {string} query
 * @returns {Listing}
 */
export function listingOf(catalog, trace, scope, query) {
  const holds = containsAll(query);
  if (trace && (scope === "upstream" || scope === "downstream")) {
    const columns = trace[scope].filter((it) => holds(`${it.table.name}.${it.name}`.toLowerCase()));
    return listing(columns, `${counted(columns.length, "column")} ${scope}`, trace, false);
  }
  const [tables, title] = inScope(catalog, scope);
  if (!query) return listing(tables, `${tallyOf(tables)} ${title}`.trim(), trace, true);
  const found = search(tables, query);
  const columns = found.filter((it) => "table" in it).length;
  const tally = `${counted(found.length - columns, "table")}, ${counted(columns, "column")}`;
  return listing(found, `${tally} ${title}`.trim(), trace, false);
}

/**
 * @param {Catalog} catalog
 * @param {string} scope
 * @returns {[Table[], string]}
 */
function inScope(catalog, scope) {
  const { listed, named } = catalog;
  const [kind, name] = scope.split(/:(.*)/s);
  const table = named.get(name);
  if (GROUPS.has(kind)) return [membersOf(catalog, kind, name), `of ${kind} ${name}`];
  if (!table || (kind !== "above" && kind !== "below")) return [listed, ""];
  const near = new Set(table[kind]);
  const title = `${kind === "above" ? "needed by" : "depending on"} ${table.label}`;
  return [listed.filter((it) => near.has(it)), title];
}

/**
 * Lists a group's tables. A type matches its own name, and each selector word for that type.
 * @param {Catalog} catalog
 * @param {string} kind
 * @param {string} name
 */
export function membersOf({ listed, typeWords }, kind, name) {
  return listed.filter((table) => {
    const words = (kind === "type" && typeWords[table.type]) || [];
    return GROUPS.get(kind)?.(table).includes(name) || words.includes(name);
  });
}

/**
 * Exact names come first, then other names, then descriptions. Tables come before columns.
 * @param {Table[]} tables
 * @param {string} query
 */
function search(tables, query) {
  const [holds, whole] = [containsAll(query), query.toLowerCase()];
  /** @type {(Table | Column)[][]} */
  const ranks = [[], [], [], [], [], []];
  for (const table of tables) {
    const name = table.name.toLowerCase();
    const isNamed = holds(name);
    table.searchText ??= [name, table.description, table.file, ...table.tags]
      .join("\n")
      .toLowerCase();
    if (isNamed) ranks[`.${name}`.endsWith(`.${whole}`) ? 0 : 2].push(table);
    else if (holds(table.searchText)) ranks[4].push(table);
    for (const column of table.columns) {
      const own = column.name.toLowerCase();
      if (`.${name}.${own}`.endsWith(`.${whole}`)) ranks[1].push(column);
      else if (holds(isNamed ? own : `${name}.${own}`)) ranks[3].push(column);
      else if (holds(column.description.toLowerCase())) ranks[5].push(column);
    }
  }
  return ranks.flat();
}

/**
 * @param {(Table | Column)[]} found
 * @param {string} tally
 * @param {Trace | undefined} trace
 * @param {boolean} byDataset
 * @returns {Listing}
 */
function listing(found, tally, trace, byDataset) {
  /** @param {number} limit */
  const first = (limit) => {
    let heading = "";
    return found.slice(0, limit).flatMap((it) => {
      const side = trace?.sides.get(it);
      const light =
        side && element("span", { class: `lit ${side}`, role: "img", "aria-label": side });
      if ("table" in it) return entry(columnLine(it), light);
      const line = entry(
        { ...tableBox(it), note: byDataset ? "" : `${it.type} in ${it.dataset}` },
        light,
      );
      if (!byDataset || heading === it.dataset) return line;
      heading = it.dataset;
      return [element("h3", {}, heading), line];
    });
  };
  return { tally, length: found.length, first };
}

/** @param {Column} column */
function columnLine(column) {
  const { table, name, type } = column;
  const note = `${withoutFields(type) || "column"} in ${table.label}`;
  const title = `${table.name}.${name}`;
  return { href: addressOfColumn(column), look: "typed is-column", title, label: name, note };
}
