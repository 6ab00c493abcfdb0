// A table's columns. Choosing one shows its lineage.

import { element } from "../common/dom.js";
import { remark, wrappable } from "../common/parts.js";
import { addressOfColumn } from "./model.js";

/** @import { Column, Table } from "./model.js" */

const UNKNOWN_TYPES = "A type is unknown if it comes from a table that has no schema in samples/.";

/**
 * @param {Table} table
 * @param {Column | undefined} chosen
 */
export function columnTable(table, chosen) {
  const headings = ["Column", "Type", "Description", "Lineage"].map((it) => element("th", {}, it));
  const head = element("thead", {}, element("tr", {}, ...headings));
  const body = element("tbody", {}, ...table.columns.map((it) => columnRow(it, it === chosen)));
  return [
    table.has_more_columns && remark(whyIncomplete(table)),
    !table.has_more_columns && table.columns.some(({ type }) => !type) && remark(UNKNOWN_TYPES),
    table.columns.length > 0 && element("table", { class: "columns" }, head, body),
  ];
}

/** @param {Table} table */
function whyIncomplete({ type, columns, disabled }) {
  const state = columns.length
    ? "It may have other columns than these."
    : "Its columns are not known.";
  if (type.endsWith("source")) return `${state} There is no schema for it in samples/.`;
  if (type === "metadata view") return state;
  return disabled ? `${state} It is disabled.` : `${state} Its SQL does not name them all.`;
}

/**
 * @param {Column} column
 * @param {boolean} isChosen
 */
function columnRow(column, isChosen) {
  const { name, type, description, standing, isGuarded, sources, targets } = column;
  const link = element(
    "a",
    { href: addressOfColumn(column) },
    element("code", {}, ...wrappable(name)),
  );
  const isField = standing === "known" && name.includes(".");
  const links = [
    sources.length && `${sources.length} in`,
    targets.length && `${targets.length} out`,
  ];
  return element(
    "tr",
    { "aria-current": String(isChosen) },
    element("td", isField ? { class: "field" } : {}, link),
    element("td", { title: type }, type ? element("code", {}, withoutFields(type)) : "unknown"),
    element(
      "td",
      { class: "prose" },
      isGuarded && element("span", { class: "pill warning" }, "guarded"),
      description,
    ),
    element("td", {}, links.filter(Boolean).join(" · ")),
  );
}

/** @param {string} type A struct's fields are left out, as they have their own rows. */
export function withoutFields(type) {
  return type.replace(/^STRUCT<.*/s, "STRUCT").replace(/^ARRAY<STRUCT<.*/s, "ARRAY<STRUCT>");
}
