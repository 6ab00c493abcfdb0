// What a SQLX file calls, once Python has translated it. See sqlx/script.py.

const { RELATION_TYPES, oneOf } = require("./actions.js");
const { Fault, progress, report } = require("./faults.js");
const { fillBlock } = require("./fillings.js");
const { referenceOf } = require("./names.js");
const { nodePath, stem } = require("./paths.js");
const { withPreset } = require("./presets.js");

/**
 * @typedef {(offset: number) => (value: unknown) => void} At Called before each js block and each
 *   placeholder. What it returns takes the placeholder's value.
 * @typedef {(block: number, at: At, ...context: unknown[]) => unknown} Body Runs the js blocks,
 *   and then the placeholders of one block. It returns `at`, unless a js block returns first.
 * @typedef {string[][][]} PlainSql By block and statement, the SQL round the placeholders.
 */

const TYPES = [
  ...RELATION_TYPES,
  "operations",
  "assertion",
  "declaration",
  "test",
  "dataPreparation",
];

/** The types of action that each block may appear in. */
const BLOCKS = {
  pre_operations: RELATION_TYPES,
  post_operations: RELATION_TYPES,
  incremental_where: ["incremental"],
  input: ["test"],
};

const NOT_CODE = /[\s;]+|(?:--|#).*|\/\*[^]*?\*\//g;

class SqlxFile {
  /**
   * @param {import("./session.js").Session} session
   * @param {string} path
   * @param {PlainSql} plainSql
   */
  constructor(session, path, plainSql) {
    this.session = session;
    this.plainSql = plainSql;
    /** @type {import("./faults.js").Place} */
    this.origin = [path, null];
  }

  /**
   * @param {Record<string, unknown>} config
   * @param {Body} body
   */
  define(config, body) {
    const [path] = this.origin;
    config = withPreset(config, path, stem(path));
    const type = oneOf(TYPES, "type" in config ? config.type : "operations");
    this.body = body;
    // Only a declaration may have dots in its name, as INFORMATION_SCHEMA.JOBS does.
    const name = type === "declaration" ? nodePath.basename(path, ".sqlx") : stem(path);
    this.action = this.session.define(type, this.origin, name, config);
    this.action.sql = this.#sqlOf(0);
  }

  /**
   * @param {keyof BLOCKS} keyword
   * @param {number} block
   * @param {string[]} labels
   * @param {boolean} isLast Whether no other block of this keyword follows.
   */
  block(keyword, block, labels, isLast) {
    const { action } = this;
    const operations = () => (isLast ? this.#sqlOf(block) : this.#dropped(keyword, block));
    if (!action || !BLOCKS[keyword].includes(action.type)) {
      const fix = `Remove the block, or set the type to "${BLOCKS[keyword][0]}".`;
      this.#report(`An action of type "${action?.type}" takes no ${keyword} block.`, {
        code: "misplaced-block",
        fix,
      });
    } else if (keyword === "pre_operations") action.preOps.push(operations());
    else if (keyword === "post_operations") action.postOps.push(operations());
    else if (keyword === "incremental_where") action.where = this.#sqlOf(block);
    else action.inputs.push([referenceOf(labels), this.#sqlOf(block)]);
  }

  /** Note a `---` in the file's own SQL. */
  separator() {
    if (this.action?.type === "operations") return;
    const fix =
      'Remove this line, use pre_operations or post_operations, or set the type to "operations".';
    this.#report(
      `An action of type "${this.action?.type}" takes one statement, and "---" starts another.`,
      { code: "extra-statement", fix },
    );
  }

  /**
   * Return a block's SQL, as a function of the context.
   * @param {number} block
   */
  #sqlOf(block) {
    return (/** @type {object} */ context) =>
      fillBlock(this.origin[0], block, this.plainSql[block], () => this.#evaluate(block, context));
  }

  /**
   * Return the values of a block's placeholders.
   * @param {number} block
   * @param {any} context
   */
  #evaluate(block, context) {
    const path = this.origin[0];
    /** @type {string[]} */
    const values = [];
    /** @param {unknown} value */
    const write = (value) => {
      progress.offset = 0;
      values.push(value === undefined ? this.#reportUndefined() : `${value}`);
    };
    /** @type {At} */
    const at = (offset) => {
      progress.offset = progress.file === path ? offset : 0; // In case this code never ends.
      return write;
    };
    const { self, ref, resolve, name, when, incremental, schema, database, EXPECT } = context;
    const names = [self, ref, resolve, name, when, incremental, schema, database, EXPECT];
    if (this.body?.call(undefined, block, at, context, ...names) === at) return values;
    const fix = "Put the value in a constant, and write it into the SQL with ${…}.";
    throw new Fault("A js block cannot return.", { fix, returned: path });
  }

  #reportUndefined() {
    const fix = 'Check the names in it. To write nothing, give "", as in ${value ?? ""}.';
    this.#report("This placeholder gave undefined.", { code: "undefined-placeholder", fix });
    return "";
  }

  /**
   * Report a block that Dataform drops, if it has any SQL. Running the block could delete rows that
   * production keeps, and dropping it silently would hide the mistake.
   * @param {string} keyword
   * @param {number} block
   */
  #dropped(keyword, block) {
    const message = `Dataform never runs this ${keyword} block, because another one follows it.`;
    const fix = "Delete it, or join the two. An empty block counts, as does one after a #.";
    const fault = new Fault(message, { code: "dropped-block", fix });
    return (/** @type {object} */ context) => {
      let addsSql = false;
      const add = () => ((addsSql = true), "");
      const statements = this.#sqlOf(block)({ ...context, preOps: add, postOps: add });
      const hasSql = addsSql || statements.some((sql) => sql.replace(NOT_CODE, ""));
      if (hasSql) report(fault, this.origin);
      return [];
    };
  }

  /**
   * @param {string} message
   * @param {import("./faults.js").Details} details
   */
  #report(message, details) {
    report(new Fault(message, details), this.origin);
  }
}

module.exports = { SqlxFile };
