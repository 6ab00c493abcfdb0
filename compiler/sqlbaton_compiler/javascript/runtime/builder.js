// What `publish`, `operate`, `assert`, `declare` and `test` return: Dataform's chain of setters.

const { Fault } = require("./faults.js");
const { referenceOf } = require("./names.js");

/**
 * @typedef {import("./actions.js").Action} Action
 * @typedef {import("./actions.js").Sql} Sql
 */

/** Methods that set a key of the config, and the key that each sets. */
const SETTERS = {
  assertions: "assertions",
  bigquery: "bigquery",
  columns: "columns",
  database: "database",
  dataset: "dataset",
  dependencies: "dependencies",
  description: "description",
  postOps: "postOperations",
  preOps: "preOperations",
  presto: "presto",
  redshift: "redshift",
  schema: "schema",
  snowflake: "snowflake",
  sqldatawarehouse: "sqldatawarehouse",
  tags: "tags",
  type: "type",
  uniqueKey: "uniqueKey",
};

/** Setters that mean true when they are given nothing. */
const SWITCHES = {
  disabled: "disabled",
  hasOutput: "hasOutput",
  hermetic: "hermetic",
  materialized: "materialized",
  protected: "protected",
  setDependOnDependencyAssertions: "dependOnDependencyAssertions",
};

class Builder {
  #action;

  /** @param {Action} action */
  constructor(action) {
    this.#action = action;
  }

  /** @param {unknown} config */
  config(config) {
    this.#action.configure(config ?? {});
    return this;
  }

  /** @param {Sql} sql */
  query(sql) {
    this.#action.sql = sql;
    return this;
  }

  /** @param {Sql} sql */
  queries(sql) {
    return this.query(sql);
  }

  /** @param {Sql} sql */
  expect(sql) {
    return this.query(sql);
  }

  /** @param {Sql} sql */
  where(sql) {
    this.#action.where = sql;
    return this;
  }

  /**
   * @param {unknown} name
   * @param {Sql} sql
   */
  input(name, sql) {
    this.#action.inputs.push([referenceOf(name), sql]);
    return this;
  }

  /** @param {unknown} code */
  jitCode(code) {
    Object.assign(this.#action, { isJustInTime: true, contents: String(code) });
    return this;
  }

  /** @param {object} notebook */
  ipynb(notebook) {
    this.#action.contents = JSON.stringify(notebook);
    return this;
  }

  getTarget() {
    return { ...this.#action.target };
  }

  getFileName() {
    return this.#action.file;
  }

  /** The part of Dataform's internal record that packages read. */
  get proto() {
    const { type, target, tags, file, config, references } = this.#action;
    const fields = { ...config, type, target, tags, fileName: file, dependencyTargets: references };
    return new Proxy({ ...fields, canonicalTarget: target }, { set: refuseAssignment });
  }
}

/**
 * @param {object} _
 * @param {string | symbol} key
 * @returns {never}
 */
function refuseAssignment(_, key) {
  const fix = "Pass the value to .config(), or to the method of that name.";
  throw new Fault(`proto.${String(key)} cannot be assigned.`, { fix });
}

for (const [method, key] of Object.entries({ ...SETTERS, ...SWITCHES })) {
  const fallback = method in SWITCHES ? true : undefined;
  Object.assign(Builder.prototype, {
    /** @this {Builder} */
    [method](value = fallback) {
      return this.config({ [key]: value });
    },
  });
}

module.exports = { Builder };
