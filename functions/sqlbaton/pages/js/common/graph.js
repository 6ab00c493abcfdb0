// Draws a graph: of a run's actions, of a project's tables, or of the lineage of a column.

import { element } from "./dom.js";
import { layOut } from "./layout.js";
import { wrappable } from "./parts.js";

/**
 * @import { Route, Slot } from "./layout.js"
 *
 * @typedef {{href: string, look: string, title: string, label: string}} Port A row below a name.
 * @typedef {Port & {note: string, isFocus?: boolean, ports?: Port[]}} Box
 * @typedef {{from: Box, to: Box, fromPort?: number, toPort?: number, look: string}} Edge
 */

const COLUMN_GAP = 40;
const BOX_WIDTHS = { least: 156, most: 230 };
const CHARACTER_WIDTH = 8; // Includes the space that wrapping wastes.
const ICON_WIDTH = 44;
const FRAME_WIDTH = 44;
const SVG = "http://www.w3.org/2000/svg";

/**
 * @param {Box[]} boxes
 * @param {Edge[]} edges
 * @param {number} width The available width, in pixels.
 */
export function drawing(boxes, edges, width) {
  const { slots, routes, columns, height } = layOut(boxes, edges);
  const share = Math.floor((width - FRAME_WIDTH + COLUMN_GAP) / columns) - COLUMN_GAP;
  const boxWidth = Math.min(Math.max(share, BOX_WIDTHS.least), BOX_WIDTHS.most);
  const drawn = slots.flatMap((slot) => (slot.box ? drawBox(slot.box, slot, boxWidth) : []));
  const canvas = element("div", { class: "canvas" }, drawRoutes(routes, boxWidth), ...drawn);
  canvas.style.width = `${columns * (boxWidth + COLUMN_GAP) - COLUMN_GAP}px`;
  canvas.style.height = `${height}px`;
  return element("div", { class: "drawing scrolls" }, canvas);
}

/**
 * Draws nodes with the dependencies among them.
 * @template {{above: T[]}} T
 * @param {T[]} nodes
 * @param {(node: T) => Box} boxOf
 * @param {T | undefined} focus
 * @param {number} width
 */
export function dependencyDrawing(nodes, boxOf, focus, width) {
  const boxes = new Map(nodes.map((node) => [node, { ...boxOf(node), isFocus: node === focus }]));
  const edges = [...boxes].flatMap(([node, to]) =>
    node.above.flatMap((parent) => {
      const from = boxes.get(parent);
      return from ? { from, to, look: from.isFocus || to.isFocus ? "lit-edge" : "" } : [];
    }),
  );
  return drawing([...boxes.values()], edges, width);
}

/**
 * Scrolls each drawing that does not fit, so that its focused or failed box is in the middle.
 * @param {HTMLElement} view
 */
export function centreDrawings(view) {
  for (const frame of view.querySelectorAll(".drawing")) {
    const focus = frame.querySelector(".focus, .failed");
    if (!(focus instanceof HTMLElement)) continue;
    frame.scrollLeft = focus.offsetLeft + (focus.offsetWidth + FRAME_WIDTH - frame.clientWidth) / 2;
    frame.scrollTop = focus.offsetTop + (focus.offsetHeight - frame.clientHeight) / 2;
  }
}

/**
 * @param {Box} box
 * @param {Slot} slot
 * @param {number} width
 */
function drawBox({ href, look, title, label, note, isFocus, ports = [] }, slot, width) {
  const perLine = Math.floor((width - ICON_WIDTH) / CHARACTER_WIDTH);
  const small = label.length < 2 * perLine && element("small", {}, note);
  // Keep the end of a long name, where names most often differ.
  const end = label.slice(-3 * perLine).replace(/^[^_]*_(?=.)/, "");
  const shown = label.length > 3 * perLine ? `…${end}` : label;
  const name = element("span", {}, element("b", {}, ...wrappable(shown)), small);
  const tone = look.split(" ").at(-1);
  const box = element(
    "div",
    { class: `box ${tone}${isFocus ? " focus" : ""}`, "data-key": href },
    element("a", { class: `node ${look}`, href, title, "aria-label": title }, name),
    ...ports.map(({ label, look, ...link }) =>
      element("a", { class: `port ${look}`, ...link }, label),
    ),
  );
  const left = slot.column * (width + COLUMN_GAP);
  Object.assign(box.style, { left: `${left}px`, top: `${slot.top}px`, width: `${width}px` });
  return box;
}

/**
 * @param {Route[]} routes
 * @param {number} boxWidth
 */
function drawRoutes(routes, boxWidth) {
  const picture = document.createElementNS(SVG, "svg");
  picture.setAttribute("aria-hidden", "true");
  // Plain edges come first, so that the others are drawn over them.
  const byLook = [...Map.groupBy(routes, ({ edge }) => edge.look)];
  for (const [look, alike] of byLook.sort(([a], [b]) => a.localeCompare(b))) {
    const path = document.createElementNS(SVG, "path");
    path.setAttribute("class", look);
    path.setAttribute("d", [...new Set(alike.flatMap((it) => curves(it, boxWidth)))].join(""));
    picture.append(path);
  }
  return picture;
}

/**
 * @param {Route} route
 * @param {number} boxWidth
 */
function curves({ ends }, boxWidth) {
  return ends.slice(1).map(({ slot, offset }, index) => {
    const [from, to] = [ends[index].slot.top + ends[index].offset, slot.top + offset];
    const x = slot.column * (boxWidth + COLUMN_GAP);
    const bend = x - COLUMN_GAP / 2;
    const onward = slot.box ? "" : `h${boxWidth}`;
    return `M${x - COLUMN_GAP} ${from}C${bend} ${from} ${bend} ${to} ${x} ${to}${onward}`;
  });
}
