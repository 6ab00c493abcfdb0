// The catalog as the page holds it. pages/catalog/model.py explains the fields.

import { addressOf } from "../common/address.js";
import { counted } from "../common/words.js";

/**
 * @typedef {object} Entry
 * @property {string} name
 * @property {string} canonical
 * @property {string} label
 * @property {string} dataset
 * @property {string} type
 * @property {number[]} parents
 * @property {boolean} has_more_columns
 * @property {boolean} disabled
 * @property {string} description
 * @property {string} file
 * @property {string[]} tags
 * @property {string[]} schedules
 * @property {string} reservation
 * @property {[string, string][]} facts
 * @property {string[]} errors
 * @property {[string, string][]} sql
 * @property {string[]} unit_tests
 *
 * @typedef {Entry & {above: Table[], below: Table[], columns: Column[], searchText?: string}} Table
 *
 * @typedef {[number, string][]} Links
 * @typedef {[Links, Links, Links, string[], string[]]} Near
 * @typedef {[number, string, string, string, string, boolean, ...Near]} Row
 *
 * @typedef {object} Column
 * @property {Table} table
 * @property {string} name
 * @property {string} standing
 * @property {string} type
 * @property {string} description
 * @property {boolean} isGuarded
 * @property {Links} sources
 * @property {Links} targets
 * @property {Links} decides
 * @property {string[]} hiddenAbove
 * @property {string[]} hiddenBelow
 *
 * @typedef {{schedules: [string, string][], files: Record<string, string>}} Rest
 * @typedef {Rest & {entries: Entry[], columns: Row[], type_words: Record<string, string[]>}} Model
 * @typedef {ReturnType<typeof linkedCatalog>} Catalog
 */

/** @param {Model} catalog */
export function linkedCatalog(catalog) {
  /** @type {Table[]} */
  const tables = catalog.entries.map((entry) => ({ ...entry, above: [], below: [], columns: [] }));
  for (const table of tables) {
    table.above = table.parents.map((position) => tables[position]);
    for (const parent of table.above) parent.below.push(table);
  }
  const columns = catalog.columns.map((row) => columnOf(row, tables));
  for (const column of columns) {
    if (column.standing !== "passing") column.table.columns.push(column);
  }
  const { compare } = new Intl.Collator("en", { numeric: true });
  /** @type {(table: Table) => number} */
  const sortsLast = (table) => Number(table.type === "assertion");
  return {
    tables,
    columns,
    listed: tables.toSorted(
      (a, b) =>
        sortsLast(a) - sortsLast(b) || compare(a.dataset, b.dataset) || compare(a.label, b.label),
    ),
    named: new Map(tables.map((table) => [table.name, table])),
    typeWords: catalog.type_words,
    schedules: catalog.schedules,
    files: new Map(Object.entries(catalog.files)),
  };
}

/**
 * @param {Row} row
 * @param {Table[]} tables
 * @returns {Column}
 */
function columnOf(row, tables) {
  const [entry, name, standing, type, description, isGuarded, ...links] = row;
  const [sources, targets, decides, hiddenAbove, hiddenBelow] = links;
  const column = { table: tables[entry], name, standing, type, description, isGuarded };
  return Object.assign(column, { sources, targets, decides, hiddenAbove, hiddenBelow });
}

/** @param {Column} column A "passing" column has no lineage view, so it links to its table. */
export function addressOfColumn({ table, name, standing }) {
  return addressOf({ action: table.name, column: standing === "passing" ? "" : name });
}

/**
 * The assertions that read a table.
 * @param {Table} table
 */
export function assertionsOn(table) {
  return table.below.filter(({ type }) => type === "assertion");
}

/**
 * Counts in words, as "3 actions and 1 source".
 * @param {Table[]} tables
 */
export function tallyOf(tables) {
  /** @type {Map<string, Table[]>} */
  const kinds = Map.groupBy(tables, ({ type, file }) => {
    if (type === "source" || type === "undeclared source") return "source";
    return file ? "action" : "other table";
  });
  const counts = ["action", "source", "other table"].flatMap((kind) => {
    const count = kinds.get(kind)?.length;
    return count ? counted(count, kind) : [];
  });
  return new Intl.ListFormat("en-GB").format(counts) || "0 actions";
}
