// Replaces Masthead's reservations package, under both of its names.

const { Fault } = require("./faults.js");
const { ACTION } = require("./rendering.js");

/**
 * @typedef {import("./faults.js").Place} Place
 * @typedef {{ tag: string, reservation: string | null, actions: string[] }} Entry
 */

const NAMES = ["@masthead-data/dataform-package", "@masthead-data/dataform-plugin"];

/**
 * @param {any} config
 * @returns {Entry[]}
 */
function entriesOf(config) {
  const fix = 'Give a list of { tag, reservation, actions: ["project.dataset.name"] }.';
  if (!Array.isArray(config)) throw new Fault("The reservations must be a list.", { fix });
  return config.map((entry, index) => {
    const { tag, reservation = null, actions } = entry ?? {};
    const areNames = Array.isArray(actions) && actions.every((name) => typeof name === "string");
    if (!areNames || (reservation !== null && typeof reservation !== "string")) {
      throw new Fault(`Entry ${index + 1} of the reservations is malformed.`, { fix });
    }
    return { tag: String(tag ?? ""), reservation, actions: [...actions] };
  });
}

/** @param {any} context */
function getActionName(context) {
  if (typeof context?.self === "function") return String(context.self()).replaceAll("`", "");
  throw new Fault("This needs the action's context.", { fix: "Pass ctx." });
}

/**
 * @param {object[]} assignments Where entries go, for Python to apply. See javascript/drafts.py.
 * @param {() => Place} caller
 */
function mastheadOf(assignments, caller) {
  /** @param {Entry[]} entries */
  const record = (entries) => {
    const origin = caller();
    entries.forEach((entry, index) => assignments.push({ ...entry, origin, index }));
  };
  return {
    getActionName,
    autoAssignActions: (/** @type {unknown} */ config) => record(entriesOf(config)),
    createReservationSetter(/** @type {unknown} */ config) {
      const entries = entriesOf(config);
      // A setter assigns nothing until it is called, but its reservations are checked.
      record(entries.map((entry) => ({ ...entry, actions: [] })));
      return (/** @type {any} */ context) => {
        const names = [getActionName(context)];
        if (context[ACTION]?.type === "operations") {
          names.push(`${context.database()}.${context.name()}`);
        }
        const match = entries.find(({ actions }) => names.some((name) => actions.includes(name)));
        return match?.reservation ? `SET @@reservation='${match.reservation}';` : "";
      };
    },
  };
}

module.exports = { NAMES, mastheadOf };
