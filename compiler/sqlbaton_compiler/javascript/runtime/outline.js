// What one file can see of another's actions. With it, a few files can be run again without the
// rest. See warm/.

const { Action } = require("./actions.js");

/**
 * @typedef {import("./session.js").Session} Session
 * @typedef {[file: string, type: string, target: string[], hasOutput: boolean, task: string]} Row
 *
 * @typedef {object} Outline See javascript/drafts.py.
 * @property {Row[]} rows
 * @property {string[]} broken
 */

/**
 * @param {Action} action
 * @returns {Row}
 */
function rowOf({ origin, type, target, config, task }) {
  const { database = "", schema = "", name } = target;
  return [origin[0], type, [database, schema, name], !!config.hasOutput, task ?? ""];
}

/**
 * Let references find the actions of files that are not run.
 * @param {Session} session
 * @param {Outline} outline
 */
function standIn(session, { rows, broken }) {
  session.actions = []; // What the includes define is among the rows.
  for (const [file, type, [database, schema, name], hasOutput, task] of rows) {
    const action = new Action(type, [file, null], session.settings);
    Object.assign(action, { target: { database, schema, name }, config: { hasOutput } });
    session.index.add(action);
    if (task) session.tasks.set(task, action);
  }
  for (const name of broken) session.broken.add(name);
}

/**
 * Call this before any SQL is rendered. It returns a function that gives the outline afterwards.
 * @param {Session} session
 */
function outliner(session) {
  const { all } = session.index;
  const standIns = all.length;
  const tests = session.actions.filter(({ type }) => type === "test");
  const defined = session.actions.filter(({ type }) => type !== "test");
  const before = JSON.stringify(defined.map(rowOf));
  return () => {
    const own = all.slice(standIns);
    const subjects = tests.flatMap(({ subject }) => (subject ? session.index.find(subject) : []));
    const after = JSON.stringify(own.filter(({ check }) => !check).map(rowOf));
    return {
      rows: own.map(rowOf),
      broken: [...session.broken],
      is_settled: before === after && !session.wereListed,
      entangled: [
        ...filesOf([...tests, ...subjects, ...own.filter(isInline)]),
        ...session.inlining,
      ],
      waiting_for_assertions: filesOf(own.filter(waitsForAssertions)),
      unlinked: [...session.unlinked],
    };
  };
}

/** @param {Action[]} actions */
const filesOf = (actions) => actions.map(({ origin }) => origin[0]);

/** @param {Action} action */
const isInline = ({ type }) => type === "inline";

/** @param {Action} action */
const waitsForAssertions = ({ config, parents }) =>
  config.dependOnDependencyAssertions || [...parents.values()].includes(true);

module.exports = { outliner, standIn };
