// Turns an action's SQL into text, by calling it with a context: `ref`, `self` and the rest.

const { Fault, report } = require("./faults.js");
const { dotted, finalTarget, referenceOf } = require("./names.js");

/**
 * @typedef {import("./actions.js").Action} Action
 * @typedef {import("./actions.js").Sql} Sql
 * @typedef {import("./session.js").Session} Session
 * @typedef {[statements: string[], preOps: string[], postOps: string[], where: string[]]} Rendering
 */

/** The key under which a context holds its action. */
const ACTION = Symbol("action");

/**
 * Return the `ctx` of an action.
 * @param {Session} session
 * @param {Action} action
 * @param {boolean} isIncremental
 * @param {(found: Action, isDependency: boolean) => string} sqlFor Gives the SQL for a `ref`.
 */
function contextOf(session, action, isIncremental, sqlFor) {
  const own = () => finalTarget(action, session.settings);
  /** @param {string} key */
  const setter = (key) => (/** @type {unknown} */ value) => set({ [key]: value ?? true });
  /** @param {object} config */
  const set = (config) => {
    action.configure(config);
    return "";
  };
  return {
    ref(/** @type {unknown[]} */ ...args) {
      const reference = referenceOf(...args);
      const found = session.lookUp(reference, action.origin);
      if (found) action.dependOn(found, reference);
      return found ? sqlFor(found, true) : "";
    },
    resolve(/** @type {unknown[]} */ ...args) {
      const found = session.lookUp(referenceOf(...args), action.origin);
      return found ? sqlFor(found, false) : "";
    },
    self: () => sqlFor(action, false),
    name: () => own().name,
    schema: () => own().schema,
    database: () => own().database,
    incremental: () => isIncremental,
    /** @type {(condition: unknown, then: unknown, otherwise?: unknown) => unknown} */
    when: (condition, then, otherwise = "") => (condition ? then : otherwise),
    /** @param {Sql} sql */
    apply(sql) {
      return typeof sql === "function" ? sql(this) : sql;
    },
    where(/** @type {Sql} */ sql) {
      action.where = sql;
      return "";
    },
    config: set,
    bigquery: setter("bigquery"),
    dependencies: setter("dependencies"),
    disabled: setter("disabled"),
    hasOutput: setter("hasOutput"),
    postOps: setter("postOperations"),
    preOps: setter("preOperations"),
    tags: setter("tags"),
    type: setter("type"),
    EXPECT: " /* @@VALIDATION */ WHERE ", // Marks a rule in a data preparation.
    [ACTION]: action,
  };
}

/**
 * @param {Sql} sql
 * @param {object} context
 * @returns {string[]}
 */
function statementsOf(sql, context) {
  const value = typeof sql === "function" ? sql(context) : sql;
  if (typeof value === "string") return [value];
  // `condition && "SQL"` and a function that returns nothing both mean no statement.
  if (!value) return [];
  if (Array.isArray(value)) {
    const statements = [];
    for (const item of value) {
      if (item) for (const statement of statementsOf(item, context)) statements.push(statement);
    }
    return statements;
  }
  const fix = "Give text, or a function of the context that returns text.";
  throw new Fault(`SQL must be text, and this is ${String(value)}.`, { fix });
}

/**
 * @param {Session} session
 * @param {Action} action
 * @param {boolean} isIncremental
 * @returns {Rendering}
 */
function render(session, action, isIncremental) {
  const context = contextOf(session, action, isIncremental, (found, isDependency) => {
    if (found.type === "inline") return subqueryOf(session, found, isDependency ? action : found);
    if (found !== action && found.type === "operations" && !found.config.hasOutput) {
      const fix = 'Set "hasOutput: true" on it, or list it under "dependencies" instead.';
      const message = `The operation "${dotted(found.target)}" has no output to name.`;
      report(new Fault(message, { code: "no-output", fix }), action.origin);
    }
    return session.sqlName(found);
  });
  const { preOps, postOps } = action;
  const preCount = preOps.length;
  const postCount = postOps.length;
  /** @type {Rendering} */
  const rendering = [
    statementsOf(action.sql, context),
    statementsOf(preOps, context),
    statementsOf(postOps, context),
    statementsOf(action.where, context),
  ];
  // What the query added through its context belongs to this rendering alone.
  preOps.length = preCount;
  postOps.length = postCount;
  return rendering;
}

/**
 * Return an inline table as a subquery, and add the table's dependencies to its reader.
 * @param {Session} session
 * @param {Action} table
 * @param {Action} reader
 */
function subqueryOf(session, table, reader) {
  const [statements] = render(session, table, false);
  for (const parent of table.parents.keys()) reader.dependOn(parent, {});
  return `(${statements.join("")}\n)`;
}

module.exports = { ACTION, contextOf, render, statementsOf };
