// Renders a unit test: the query of its subject, reading the test's inputs in place of tables.

const { Action } = require("./actions.js");
const { Fault } = require("./faults.js");
const { dotted, finalTarget } = require("./names.js");
const { contextOf, statementsOf } = require("./rendering.js");

/** @typedef {import("./session.js").Session} Session */

/**
 * @param {Session} session
 * @param {Action} test
 */
function subjectOf(session, test) {
  if (!test.subject) {
    throw new Fault("This test does not say what it tests.", { fix: 'Name a table in "dataset".' });
  }
  // Of several tables with one name, a test means the one in the default dataset.
  const inDefault = { ...test.subject, schema: test.subject.schema ?? test.target.schema };
  const reference = session.index.find(inDefault).length ? inDefault : test.subject;
  const subject = session.lookUp(reference, test.origin);
  if (subject && !subject.isRelation) {
    const fix = 'Name a table or a view in "dataset".';
    throw new Fault(`"${dotted(reference)}" has no query to test.`, { fix, near: "dataset" });
  }
  return subject;
}

/**
 * @param {Session} session
 * @param {Action} test
 */
function renderTest(session, test) {
  const subject = subjectOf(session, test);
  if (!subject) return undefined;
  const plain = contextOf(session, test, false, (found) => session.sqlName(found));
  const inputs = new Map(
    test.inputs.flatMap(([name, sql]) => session.index.find(name).map((found) => [found, sql])),
  );
  // If the subject keeps its rows, an input that names only the subject gives its existing rows.
  const keepsRows = ["incremental", "snapshot"].includes(subject.type);
  const [, existing] =
    test.inputs.findLast(([name]) => {
      const found = session.index.find(name);
      return keepsRows && found.length === 1 && found[0] === subject;
    }) ?? [];
  const holdsRows = existing !== undefined;
  const isIncremental = holdsRows && subject.type === "incremental";
  if (holdsRows) inputs.delete(subject);
  /** @param {import("./actions.js").Sql} sql */
  const text = (sql) => statementsOf(sql, plain).join("");
  /** @param {Action} action */
  const nameOf = (action) => dotted(finalTarget(action, session.settings));
  /** @type {Record<string, string>} */
  const given = {};
  /**
   * Python finds each input by its text, to add its table's columns and alias. The tabs make that
   * text unique. They are white space, so the query is still the same as Dataform's.
   * @param {Action} action
   */
  const subqueryOf = (action) => {
    const tabs = "\t".repeat([...inputs.keys()].indexOf(action) + 1);
    return (given[nameOf(action)] = `(${text(inputs.get(action))}\n${tabs})`);
  };

  // The query may configure its action through the context, so it is given a stand-in.
  const standIn = new Action(subject.type, test.origin, session.settings);
  standIn.target = { ...subject.target };
  /** @param {Action} found */
  const sqlFor = (found) => {
    const isSubject = found === standIn || found === subject;
    if (isSubject && holdsRows) return session.sqlName(subject);
    const meant = isSubject ? subject : found;
    if (inputs.get(meant) !== undefined) return subqueryOf(meant);
    if (found.type === "inline") return `(${statementsOf(found.sql, mocked).join("")}\n)`;
    if (found !== standIn) missing.add(found);
    return session.sqlName(found);
  };
  /** @type {Set<Action>} */
  const missing = new Set();
  const mocked = contextOf(session, standIn, isIncremental, sqlFor);
  const query = statementsOf(subject.sql, mocked).join("");
  // Python decides which of these are read as tables. An operation may define a function.
  const missingInputs = Array.from(missing, (each) => [nameOf(each), each.target.name, each.type]);
  // The operations need no inputs until they are run, and most tests never run them.
  const rendering = [
    [query],
    statementsOf([...subject.preOps, ...standIn.preOps], mocked),
    statementsOf([...subject.postOps, ...standIn.postOps], mocked),
    statementsOf(standIn.where || subject.where, mocked),
  ];
  // The query may call a function that reads the unused inputs.
  for (const action of inputs.keys()) if (!given[nameOf(action)]) subqueryOf(action);
  const [stored, expected] = [existing ?? "", test.sql].map(text);
  return { subject, rendering, existing: stored, expected, given, missingInputs };
}

module.exports = { renderTest };
