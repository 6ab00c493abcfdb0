// How actions are named, and found again by what `ref` and `dependencies` are given.

const { Fault } = require("./faults.js");

/**
 * @typedef {import("./actions.js").Action} Action
 * @typedef {{ database?: string, schema?: string, name: string }} Target
 * @typedef {Target & { includeDependentAssertions?: boolean }} Reference
 */

const MISSPELT_ASSERTIONS = /^(?!includeDependentAssertions$)include_?[dD]ep\w*[aA]ss\w*$/;

/**
 * Read a reference: one to three names, as arguments or in a list, or an object.
 * @param {any[]} args
 * @returns {Reference}
 */
function referenceOf(...args) {
  const parts = args.length === 1 && Array.isArray(args[0]) ? args[0] : args;
  const first = parts[0];
  if (parts.length === 1 && typeof first?.name === "string") {
    // Projects pass whole configs here, so unknown keys are ignored. This typo would lose edges.
    const near = Object.keys(first).find((key) => MISSPELT_ASSERTIONS.test(key));
    if (near) {
      const fix = 'Did you mean "includeDependentAssertions"?';
      throw new Fault(`Unknown key "${near}".`, { code: "unknown-key", fix, near });
    }
    return {
      database: first.database ?? first.project,
      schema: first.schema ?? first.dataset,
      name: first.name,
      includeDependentAssertions: first.includeDependentAssertions,
    };
  }
  if (parts.length >= 1 && parts.length <= 3 && parts.every((part) => typeof part === "string")) {
    return { database: parts.at(-3), schema: parts.at(-2), name: parts[parts.length - 1] };
  }
  const given = parts.map((part) => JSON.stringify(part) ?? "undefined").join(", ");
  throw new Fault(`(${given}) does not name an action.`, {
    code: "invalid-ref",
    fix: "Give a name, a dataset and a name, a project, a dataset and a name, or { schema, name }.",
  });
}

/** @param {Target} target */
function dotted({ database, schema, name }) {
  return (database ? `${database}.` : "") + (schema ? `${schema}.` : "") + name;
}

/**
 * Return an action's target with the project's suffixes and prefix. Declarations take none.
 * @param {Action} action
 * @param {Record<string, any>} settings
 * @returns {Required<Target>}
 */
function finalTarget({ type, target }, settings) {
  const { database = "", schema = "", name } = target;
  if (type === "declaration") return { database, schema, name };
  const { databasePrefix, databaseSuffix, databaseOverride } = settings;
  const { schemaPrefix, schemaSuffix, schemaOverride } = settings;
  const { tablePrefix, tableSuffix, tableOverride } = settings;
  return {
    database: affixed(database, "{database}", databasePrefix, databaseSuffix, databaseOverride),
    schema: affixed(schema, "{schema}", schemaPrefix, schemaSuffix, schemaOverride),
    name: affixed(name, "{table}", tablePrefix, tableSuffix, tableOverride),
  };
}

/**
 * The same rule as in settings/naming.py.
 * @param {string} name
 * @param {string} slot What stands for the name in an override.
 * @param {string} prefix
 * @param {string} suffix
 * @param {string} override
 */
function affixed(name, slot, prefix, suffix, override) {
  if (name && override) return override.split(slot).join(name);
  return name && (prefix ? `${prefix}_` : "") + name + (suffix ? `_${suffix}` : "");
}

/**
 * Add an item to the list under a key.
 * @template K, V
 * @param {Map<K, V[]>} lists
 * @param {K} key
 * @param {V} item
 */
function append(lists, key, item) {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}

/** Finds actions by the names that they were given, before any suffix or prefix. */
class Index {
  /** @type {Map<string, Action[]>} */
  #byName = new Map();
  /** @type {Map<string | undefined, Map<string, Action[]>>} */
  #bySchemaAndName = new Map();
  /** @type {Action[]} */
  all = [];

  /** @param {Action} action */
  add(action) {
    const { schema, name } = action.target;
    this.all.push(action);
    append(this.#byName, name, action);
    const inSchema = this.#bySchemaAndName.get(schema) ?? new Map();
    this.#bySchemaAndName.set(schema, inSchema);
    append(inSchema, name, action);
  }

  /**
   * @param {Target} reference
   * @returns {Action[]}
   */
  find({ database, schema, name }) {
    const found = (schema ? this.#bySchemaAndName.get(String(schema)) : this.#byName)?.get(name);
    if (found) return database ? found.filter(({ target }) => target.database === database) : found;
    const parts = name.split(".");
    return !schema && parts.length > 1 && parts.length <= 3 ? this.find(referenceOf(parts)) : [];
  }
}

module.exports = { Index, append, dotted, finalTarget, referenceOf };
