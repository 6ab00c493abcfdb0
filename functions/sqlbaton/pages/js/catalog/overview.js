// The catalog's first view: what the project holds.

import { element, present } from "../common/dom.js";
import { remark, scopeButton, section } from "../common/parts.js";
import { counted } from "../common/words.js";
import { GROUPS, membersOf } from "./listing.js";
import { tallyOf } from "./model.js";
import { lookOf, tableDrawing, tablesAround } from "./pictures.js";

/** @import { Catalog, Table } from "./model.js" */

const WHOLE_GRAPH_LIMIT = 60;

/**
 * @param {Catalog} catalog
 * @param {number} width
 */
export function overviewOf(catalog, width) {
  if (!catalog.tables.length)
    return [element("p", { class: "empty" }, "This project has no actions.")];
  const types = [...groupsOf(catalog, "type").keys()].map((type) => {
    const count = membersOf(catalog, "type", type).length;
    return scopeButton(`type:${type}`, counted(count, type), `chip ${lookOf(type)}`);
  });
  /** @type {(kind: string) => HTMLElement | false} */
  const chips = (kind) => {
    const all = [...groupsOf(catalog, kind)].map(([name, { length: count }]) => {
      return scopeButton(`${kind}:${name}`, `${name} · ${count.toLocaleString("en")}`, "chip");
    });
    return all.length > 0 && element("p", { class: "chips" }, ...all);
  };
  return present([
    element("p", { class: "chips" }, ...types),
    section("Graph", ...projectGraph(catalog, width)),
    section(
      "Datasets",
      cardsOf(
        catalog,
        "dataset",
        [...groupsOf(catalog, "dataset").keys()].map((it) => [it, ""]),
      ),
    ),
    section("Schedules", cardsOf(catalog, "schedule", catalog.schedules)),
    section("Tags", chips("tag")),
    section("Reservations", chips("reservation")),
  ]);
}

/**
 * The tables of each group of one kind, such as each dataset or each tag.
 * @param {Catalog} catalog
 * @param {string} kind
 */
function groupsOf({ listed }, kind) {
  /** @type {Map<string, Table[]>} */
  const groups = new Map();
  for (const table of listed) {
    for (const name of GROUPS.get(kind)?.(table) ?? []) {
      if (name && !groups.has(name)) groups.set(name, []);
      groups.get(name)?.push(table);
    }
  }
  return groups;
}

/**
 * @param {Catalog} catalog
 * @param {string} kind
 * @param {string[][]} groups The name of each, and a note.
 */
function cardsOf(catalog, kind, groups) {
  const members = groupsOf(catalog, kind);
  const cards = groups.map(([name, note]) => {
    const summary = [note, tallyOf(members.get(name) ?? [])].filter(Boolean).join(" · ");
    const scope = { class: "card", "data-scope": `${kind}:${name}` };
    return element(
      "button",
      scope,
      element("b", {}, name),
      element("span", { class: "quiet" }, summary),
    );
  });
  return cards.length > 0 && element("div", { class: "cards small" }, ...cards);
}

/**
 * Draws a small project whole, and otherwise the neighbourhood of its best connected table.
 * @param {Catalog} catalog
 * @param {number} width
 */
function projectGraph({ listed }, width) {
  const tables = listed.filter(({ type }) => type !== "assertion");
  if (!tables.length) return [];
  if (tables.length <= WHOLE_GRAPH_LIMIT) return [tableDrawing(tables, undefined, width)];
  /** @param {typeof tables[0]} table */
  const links = ({ above, below }) => (1 + above.length) * (1 + below.length);
  const centre = tables.reduce((best, table) => (links(table) > links(best) ? table : best));
  const caption = `Around ${centre.label}, the best connected. Open a table to see its neighbours.`;
  return [remark(caption), tableDrawing(tablesAround(centre), centre, width)];
}
