// Shows where a chosen column comes from and where it goes.

import { addressOf } from "../common/address.js";
import { element } from "../common/dom.js";
import { drawing } from "../common/graph.js";
import { fewAtEachStep } from "../common/neighbours.js";
import { remark, scopeButton, wrappable } from "../common/parts.js";
import { counted } from "../common/words.js";
import { addressOfColumn } from "./model.js";
import { tableBox } from "./pictures.js";

/**
 * @import { Column } from "./model.js"
 * @import { Trace } from "./trace.js"
 */

const STEPS_DRAWN = 10;
const LISTED = 200;

/**
 * @param {Trace} trace
 * @param {number} width
 */
export function lineageView(trace, width) {
  const { column, upstream, downstream } = trace;
  const drawn = nearest(trace);
  const isCut = [...upstream, ...downstream].some((it) => !drawn.has(it));
  const back = element(
    "a",
    { href: addressOf({ action: column.table.name }) },
    "Show tables instead",
  );
  const summary = [column.type, column.description].filter(Boolean).join(" · ");
  return [
    element(
      "p",
      { class: "quiet legend" },
      summary && element("span", {}, summary),
      isCut && element("span", {}, "Only some are drawn. The lists have them all."),
      back,
    ),
    lineageDrawing(trace, drawn, width),
    element(
      "div",
      { class: "traces" },
      columnList("upstream", "Comes from", upstream, trace.hiddenAbove),
      deciderList(trace),
      columnList("downstream", "Goes to", downstream, trace.hiddenBelow),
      decidedList(trace),
    ),
  ];
}

/**
 * The columns to draw: a few at each distance, so that many near ones do not hide a long chain.
 * @param {Trace} trace
 */
function nearest({ column, above, below }) {
  const sides = [above, below].flatMap((next) => fewAtEachStep(column, next, STEPS_DRAWN));
  return new Set([column, ...sides]);
}

/**
 * @param {Trace} trace
 * @param {Set<Column>} drawn
 * @param {number} width
 */
function lineageDrawing({ column, links, sides }, drawn, width) {
  const byTable = Map.groupBy(drawn, ({ table }) => table);
  const places = new Map(
    [...byTable].flatMap(([table, columns]) => {
      const ports = columns.map((it) => ({
        href: addressOfColumn(it),
        look: it === column ? "chosen" : (sides.get(it) ?? ""),
        title: `${table.name}.${it.name}`,
        label: it.name,
      }));
      const box = { ...tableBox(table), isFocus: table === column.table, ports };
      return columns.map((it, port) => [it, { box, port }]);
    }),
  );
  const edges = links.flatMap(({ from, to, step, side }) => {
    const [start, end] = [places.get(from), places.get(to)];
    if (!start || !end) return [];
    const look = `${side}-edge${step ? " indirect-edge" : ""}`;
    return { from: start.box, fromPort: start.port, to: end.box, toPort: end.port, look };
  });
  return drawing([...new Set([...places.values()].map(({ box }) => box))], edges, width);
}

/**
 * @param {string} side
 * @param {string} title
 * @param {Column[]} columns
 * @param {Set<string>} opaque
 */
function columnList(side, title, columns, opaque) {
  const items = columns.slice(0, LISTED).map((it) => columnLink(it));
  const count = columns.length ? counted(columns.length, "column") : "no other column";
  const isGuessed = columns.some(({ standing }) => standing !== "known");
  return listCard(
    side,
    `${title} ${count}`,
    items,
    columns.length > LISTED && remark(scopeButton(side, `List all ${count}`)),
    isGuessed && remark("Some of these tables have no schema here, so their columns are inferred."),
    opaque.size > 0 && remark(`There may be more, behind ${[...opaque].join("; ")}.`),
  );
}

/**
 * @param {Column} column
 * @param {HTMLElement[]} notes
 */
function columnLink(column, ...notes) {
  const { table, name } = column;
  const link = { href: addressOfColumn(column), title: `${table.name}.${name}` };
  const label = element("span", {}, ...wrappable(`${table.label}.`));
  return element("a", link, label, ...wrappable(name), ...notes);
}

/**
 * Lists the columns that decide the table's rows. A row number or a count depends only on these.
 * @param {Trace} trace
 */
function deciderList({ deciders }) {
  const items = deciders.slice(0, LISTED).map(({ column, how }) => {
    return columnLink(column, element("span", {}, ` to ${how.join(", ")}`));
  });
  const unlisted = deciders.length - LISTED;
  const rest = unlisted > 0 && remark(`And ${counted(unlisted, "other")}.`);
  const title = `Its rows are decided by ${counted(deciders.length, "column")}`;
  return deciders.length > 0 && listCard("is-operation", title, items, rest);
}

/** @param {Trace} trace */
function decidedList({ decided }) {
  const items = [...decided].slice(0, LISTED).map(([table, uses]) => {
    const how = [...new Set(uses.map((use) => use.how))].join(", ");
    const link = { href: addressOf({ action: table.name }), title: table.name };
    return element("a", link, ...wrappable(table.label), element("span", {}, ` to ${how}`));
  });
  const rest = decided.size > LISTED && remark(`And ${counted(decided.size - LISTED, "other")}.`);
  const title = `Also used by ${counted(decided.size, "action")}`;
  return decided.size > 0 && listCard("is-assertion", title, items, rest);
}

/**
 * @param {string} look
 * @param {string} title
 * @param {HTMLElement[]} items
 * @param {(HTMLElement | false)[]} notes
 */
function listCard(look, title, items, ...notes) {
  const list = element("ul", {}, ...items.map((item) => element("li", {}, item)));
  return element("div", { class: `card ${look}` }, element("h4", {}, title), list, ...notes);
}
