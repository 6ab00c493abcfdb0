// Places a few dozen boxes in columns, with each box's dependencies to its left.

/**
 * @import { Box, Edge } from "./graph.js"
 *
 * @typedef {object} Slot A box, or a gap through which edges pass a column.
 * @property {Box} [box]
 * @property {number} column
 * @property {number} top
 * @property {number} height
 * @property {[End, End][]} left For each edge on that side, this slot's end and the other end.
 * @property {[End, End][]} right
 *
 * @typedef {{slot: Slot, offset: number}} End Where an edge meets a slot.
 * @typedef {{edge: Edge, ends: End[]}} Route
 */

const HEAD_HEIGHT = 54;
const PORT_HEIGHT = 24;
const ROW_GAP = 12;
const SWEEPS = 6;

/**
 * Positions the boxes and routes the edges. An edge that would close a cycle gets no route.
 * @param {Box[]} boxes
 * @param {Edge[]} edges
 */
export function layOut(boxes, edges) {
  /** @type {Slot[][]} */
  const columns = [];
  /** @type {(column: number, box?: Box) => Slot} */
  const addSlot = (column, box) => {
    const height = box ? HEAD_HEIGHT + PORT_HEIGHT * (box.ports?.length ?? 0) : 0;
    const slot = { box, column, top: 0, height, left: [], right: [] };
    (columns[column] ??= []).push(slot);
    return slot;
  };
  const placed = [...columnsOf(boxes, edges)];
  const routes = routesOf(edges, new Map(placed.map(([b, at]) => [b, addSlot(at, b)])), addSlot);
  columns.forEach((column) => stack(column, () => []));
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    columns.toReversed().forEach((column) => stack(column, (slot) => slot.right));
    columns.forEach((column) => stack(column, (slot) => slot.left));
  }
  for (const order of [columns, columns.toReversed()]) {
    order.forEach((column) => stack(column, (slot) => [...slot.left, ...slot.right]));
  }
  const slots = columns.flat();
  return { slots, routes, columns: columns.length, height: compact(slots) };
}

/**
 * Moves the slots to the top, with no empty band between them, and returns the total height.
 * @param {Slot[]} slots
 */
function compact(slots) {
  let [bottom, rise] = [-ROW_GAP, -Infinity];
  for (const slot of slots.toSorted((a, b) => a.top - b.top)) {
    rise = Math.max(rise, slot.top - bottom - ROW_GAP);
    slot.top = Math.round(slot.top - rise);
    bottom = Math.max(bottom, slot.top + slot.height);
  }
  return bottom;
}

/**
 * @param {Box[]} boxes
 * @param {Edge[]} edges
 */
function columnsOf(boxes, edges) {
  const into = Map.groupBy(edges, (edge) => edge.to);
  const outOf = Map.groupBy(edges, (edge) => edge.from);
  /** @type {Map<Box, number>} Filled with parents before their children. */
  const columns = new Map();
  const entered = new Set();
  /** @type {(box: Box) => number} */
  const place = (box) => {
    if (!entered.has(box)) {
      entered.add(box);
      columns.set(box, Math.max(-1, ...(into.get(box) ?? []).map(({ from }) => place(from))) + 1);
    }
    return columns.get(box) ?? -1;
  };
  boxes.forEach(place);
  // Move each box right, next to its nearest child, to shorten the edges of sources.
  for (const [box, column] of [...columns].reverse()) {
    const children = (outOf.get(box) ?? []).map(({ to }) => place(to)).filter((at) => at > column);
    if (children.length) columns.set(box, Math.min(...children) - 1);
  }
  return columns;
}

/**
 * Gives a long edge a gap in each column that it crosses, so that it runs behind no box.
 * @param {Edge[]} edges
 * @param {Map<Box, Slot>} slots
 * @param {(column: number) => Slot} addGap
 * @returns {Route[]}
 */
function routesOf(edges, slots, addGap) {
  /** @type {(box: Box, port?: number) => End} */
  const endAt = (box, port) => ({
    slot: /** @type {Slot} */ (slots.get(box)),
    offset: port === undefined ? HEAD_HEIGHT / 2 : HEAD_HEIGHT + PORT_HEIGHT * (port + 0.5),
  });
  /** @type {Map<string, End[]>} Edges that leave from one point share their gaps. */
  const trails = new Map();
  return edges.flatMap((edge) => {
    const [start, end] = [endAt(edge.from, edge.fromPort), endAt(edge.to, edge.toPort)];
    const length = end.slot.column - start.slot.column;
    if (length < 1) return [];
    const key = `${edge.fromPort} ${edge.from.href}`;
    const trail = trails.get(key) ?? [start];
    trails.set(key, trail);
    while (trail.length < length) {
      trail.push({ slot: addGap(start.slot.column + trail.length), offset: 0 });
      join(trail[trail.length - 2], trail[trail.length - 1]);
    }
    join(trail[length - 1], end);
    return [{ edge, ends: [...trail.slice(0, length), end] }];
  });
}

/**
 * @param {End} from
 * @param {End} to
 */
function join(from, to) {
  from.slot.right.push([from, to]);
  to.slot.left.push([to, from]);
}

/**
 * Moves each slot of a column to where its edges are level. Slots that would overlap move as one.
 * @param {Slot[]} column
 * @param {(slot: Slot) => [End, End][]} edgesOf
 */
function stack(column, edgesOf) {
  for (const slot of column) {
    const tops = edgesOf(slot).map(([own, far]) => far.slot.top + far.offset - own.offset);
    if (tops.length) slot.top = tops.reduce((sum, top) => sum + top) / tops.length;
  }
  column.sort((a, b) => a.top + a.height / 2 - (b.top + b.height / 2));
  /** @type {{slots: Slot[], top: number, height: number}[]} */
  const groups = [];
  for (const slot of column) {
    let group = { slots: [slot], top: slot.top, height: slot.height + ROW_GAP };
    for (let last; (last = groups.at(-1)) && last.top + last.height > group.top; groups.pop()) {
      const slots = [...last.slots, ...group.slots];
      const pull = ((group.top - last.height - last.top) * group.slots.length) / slots.length;
      group = { slots, top: last.top + pull, height: last.height + group.height };
    }
    groups.push(group);
  }
  for (let { slots, top } of groups) {
    for (const slot of slots) [slot.top, top] = [top, top + slot.height + ROW_GAP];
  }
}
