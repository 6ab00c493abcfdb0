// Walks a graph whose nodes list what is above and below them.

const NEIGHBOURHOOD_STEPS = 4; // Divided between the two sides, unless one side is empty.
const NEIGHBOURS_PER_STEP = 7;

/**
 * Everything that can be reached from a node, the nearest first.
 * @template T
 * @param {T} start
 * @param {(node: T) => T[]} next
 */
export function reachable(start, next) {
  const found = new Set([start]);
  for (const node of found) for (const neighbour of next(node)) found.add(neighbour);
  found.delete(start);
  return [...found];
}

/**
 * The nodes near a node, with only a few at each distance.
 * @template T
 * @param {T} start
 * @param {(node: T) => T[]} next
 * @param {number} steps
 * @param {(node: T) => number} interest The highest are kept, and a negative one never is.
 */
export function fewAtEachStep(start, next, steps, interest = () => 0) {
  const chosen = new Set([start]);
  let ring = [start];
  for (let step = 0; step < steps; step++) {
    ring = [...new Set(ring.flatMap(next))]
      .filter((node) => !chosen.has(node) && interest(node) >= 0)
      .sort((a, b) => interest(b) - interest(a))
      .slice(0, NEIGHBOURS_PER_STEP);
    for (const node of ring) chosen.add(node);
  }
  return [...chosen];
}

/**
 * A node with its nearest ancestors and descendants.
 * @template {{above: T[], below: T[]}} T
 * @param {T} centre
 * @param {(node: T) => number} interest
 */
export function neighbourhood(centre, interest) {
  const sides = /** @type {const} */ (["above", "below"]).filter((side) =>
    centre[side].some((node) => interest(node) >= 0),
  );
  const steps = NEIGHBOURHOOD_STEPS / sides.length;
  const near = sides.flatMap((side) => fewAtEachStep(centre, (it) => it[side], steps, interest));
  return [...new Set([centre, ...near])];
}
