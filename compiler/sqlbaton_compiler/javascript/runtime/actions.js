// An action while the project is still defining it.
//
// Only what naming and linking need is read here. Python checks the rest of the config.

const { Fault } = require("./faults.js");
const { referenceOf } = require("./names.js");
const { withPreset } = require("./presets.js");

/**
 * @typedef {import("./faults.js").Place} Place
 * @typedef {import("./names.js").Reference} Reference
 * @typedef {unknown} Sql Text, a list of texts, or a function from a context to either.
 */

const RELATION_TYPES = ["table", "view", "incremental", "snapshot", "inline"];
const FLAGS = new Set([
  "dependOnDependencyAssertions",
  "disabled",
  "hasOutput",
  "hermetic",
  "materialized",
  "protected",
  "requirePartitionFilter",
]);

/** @type {(value: any) => boolean} */
const isSet = (value) => value !== undefined && value !== null;

class Action {
  /** @type {Record<string, any>} */
  config = {};
  /** @type {string[]} */
  tags = [];
  /** @type {Reference[]} Dependencies as the config lists them. */
  references = [];
  /** @type {Map<Action, boolean | undefined>} Each dependency, and whether its assertions count. */
  parents = new Map();
  /** @type {Sql} */
  sql;
  /** @type {Sql} */
  where;
  /** @type {Sql[]} */
  preOps = [];
  /** @type {Sql[]} */
  postOps = [];
  /** @type {string | undefined} A notebook, a data preparation or just-in-time code. */
  contents;
  isJustInTime = false;
  /** @type {string | undefined} Its name as one of SAYN's tasks. */
  task;
  /** @type {Reference | undefined} What a unit test tests. */
  subject;
  /** @type {[Reference, Sql][]} */
  inputs = [];
  /** @type {{ parent: Action, key?: number } | undefined} What a generated assertion checks. */
  check;

  /**
   * @param {string} type
   * @param {Place} origin
   * @param {Record<string, any>} settings
   */
  constructor(type, origin, { defaultDatabase, defaultSchema, assertionSchema }) {
    this.type = type;
    this.origin = origin;
    this.file = origin[0];
    const schema = (type === "assertion" && assertionSchema) || defaultSchema;
    /** @type {import("./names.js").Target} */
    this.target = { database: defaultDatabase, schema, name: "" };
  }

  get isRelation() {
    return RELATION_TYPES.includes(this.type);
  }

  /**
   * @param {Action} parent
   * @param {Partial<Reference>} reference
   */
  dependOn(parent, { includeDependentAssertions: wanted }) {
    const before = this.parents.get(parent);
    if (typeof wanted === "boolean" && before === !wanted) {
      const near = "includeDependentAssertions";
      const message = `${near} is both true and false for "${parent.target.name}".`;
      throw new Fault(message, { fix: "Keep one of the two.", near });
    }
    this.parents.set(parent, wanted ?? before);
  }

  /** @param {any} config */
  configure(config) {
    if (typeof config !== "object" || Array.isArray(config)) {
      const fix = 'Write it like { description: "Orders" }.';
      throw new Fault("A config must be an object.", { fix });
    }
    config = withPreset(config, this.file, this.target.name || config.name, this.type);
    for (const key in config) {
      const value = config[key];
      if (isSet(value)) this.#set(key, value);
    }
    return this;
  }

  /**
   * Take one key of the config, in the spelling of any version of Dataform.
   * @param {string} key
   * @param {any} value
   */
  #set(key, value) {
    switch (key === "dataset" && this.type === "test" ? "subject" : key) {
      case "type":
        return this.isRelation && (this.type = oneOf(RELATION_TYPES, value));
      case "subject":
        return (this.subject = referenceOf(value));
      case "name":
        return (this.target.name = nameIn(key, value) || this.target.name);
      case "schema":
      case "dataset":
        return (this.target.schema = nameIn(key, value) || this.target.schema);
      case "database":
      case "project":
        return (this.target.database = nameIn(key, value) || this.target.database);
      case "filename":
      case "fileName":
        return (this.file = nameIn(key, value) || this.file);
      case "dependencies":
      case "dependencyTargets":
        return listOf(value).forEach((one) => this.references.push(referenceOf(one)));
      case "tags":
        return listOf(value).forEach((tag) => isSet(tag) && this.tags.push(tag));
      case "preOperations":
        return this.preOps.push(value);
      case "postOperations":
        return this.postOps.push(value);
      case "bigquery":
        return this.configure(value);
      default:
        return (this.config[key] = FLAGS.has(key) ? flagOf(value) : snapshot(value));
    }
  }
}

/**
 * @param {string[]} types
 * @param {any} type
 * @returns {string}
 */
function oneOf(types, type) {
  if (types.includes(type)) return type;
  const fix = `Use one of ${types.filter((known) => known !== "inline").join(", ")}.`;
  throw new Fault(`${JSON.stringify(type)} is not a type of action here.`, { fix, near: "type" });
}

/**
 * Return a value as a list. It may be a single item, a list, or a list of lists.
 * @param {unknown} value
 * @returns {any[]}
 */
function listOf(value) {
  if (!Array.isArray(value)) return [value];
  return value.some(Array.isArray) ? value.flat() : value;
}

/**
 * Read a flag. Jinja writes false as "False". Text such as "no" is kept, for Python to refuse.
 * @param {unknown} value
 */
function flagOf(value) {
  if (value === "False") return false;
  return typeof value === "string" && /^\s*(false|no|off|0)\s*$/i.test(value) ? value : !!value;
}

/**
 * @param {string} key
 * @param {unknown} value
 */
function nameIn(key, value) {
  if (typeof value === "string" || typeof value === "number") return String(value);
  throw new Fault(`"${key}" must be text.`, { fix: "Give one name, in quotes.", near: key });
}

/**
 * Copy a value as it is now, since a loop may change it for the next action. Null means unset.
 * @param {any} value
 * @returns {any}
 */
function snapshot(value) {
  if (typeof value !== "object") return value;
  if (Array.isArray(value)) return value.filter(isSet).map(snapshot);
  /** @type {Record<string, unknown>} */
  const copy = {};
  for (const key of Object.keys(value)) {
    if (value[key] !== null) copy[key] = snapshot(value[key]);
  }
  return copy;
}

module.exports = { Action, RELATION_TYPES, oneOf };
