// The actions of a project, and the globals that define them.

const { Action } = require("./actions.js");
const { Builder } = require("./builder.js");
const { Fault, PastLimit, progress, report } = require("./faults.js");
const { Index, dotted, finalTarget, referenceOf } = require("./names.js");
const { dirname, join, stem } = require("./paths.js");
const { framesOf } = require("./scripts.js");

/**
 * @typedef {import("./faults.js").Place} Place
 * @typedef {import("./names.js").Reference} Reference
 */

const MAX_ACTIONS = 100_000;

class Session {
  #defined = 0;
  /** @type {Action[]} */
  actions = [];
  index = new Index();
  /** @type {Map<string, Action>} By the names that SAYN gives them. */
  tasks = new Map();
  /** Tables that tasks declare as outputs. Python links them to their tasks. */
  outputs = new Index();
  /** Names of SQLX files that failed to load. A reference to one adds no second error. */
  broken = new Set();
  /** Files with a reference that found nothing. */
  unlinked = new Set();
  /** Files with a reference to an inline table. */
  inlining = new Set();
  /** Whether the project has read `dataform.actions`. */
  wereListed = false;

  /** @param {Record<string, any>} settings What the project sees as `dataform.projectConfig`. */
  constructor(settings) {
    this.settings = settings;
  }

  /**
   * @param {string} type
   * @param {Place} origin
   * @param {unknown} name
   * @param {unknown} config
   */
  define(type, origin, name, config) {
    const action = new Action(type, origin, this.settings).configure({ name }).configure(config);
    if (!action.target.name) {
      throw new Fault("This action has no name.", { fix: "Give it one, as text." });
    }
    this.#defined += 1;
    this.checkSize();
    this.actions.push(action);
    return action;
  }

  checkSize() {
    if (this.#defined <= MAX_ACTIONS) return;
    throw new PastLimit(`defines more than ${MAX_ACTIONS.toLocaleString()} actions`);
  }

  /** @param {import("./main.js").Entry} entry */
  enter({ type, origin, name, config, sql, contents, task }) {
    if (type === "output") {
      this.outputs.add(new Action(type, origin, this.settings).configure({ name, ...config }));
      return;
    }
    const action = Object.assign(this.define(type, origin, name, config), { sql, contents, task });
    if (task) this.tasks.set(task, action);
  }

  /**
   * Find actions by their names or, failing that, as a task's output or by a task's name.
   * @param {Reference} reference
   */
  #find(reference) {
    const actions = this.index.find(reference);
    if (actions.length) return actions;
    const outputs = this.outputs.find(reference);
    const task = reference.schema ? undefined : this.tasks.get(reference.name);
    return outputs.length || !task ? outputs : [task];
  }

  /**
   * Return the one action that a reference means, or report why there is none.
   * @param {Reference} reference
   * @param {Place} origin
   */
  lookUp(reference, origin) {
    const found = this.#find(reference);
    if (found[0]?.type === "inline") this.inlining.add(origin[0]);
    if (found.length === 1) return found[0];
    this.unlinked.add(origin[0]);
    const [name, near] = [dotted(reference), reference.name];
    // Actions with the very same target are reported once, as duplicates.
    const choices = [...new Set(found.map((action) => dotted(action.target)))];
    if (choices.length > 1) {
      const fix = `Add its dataset, to choose from ${choices.slice(0, 10).join(", ")}.`;
      report(new Fault(`"${name}" is ambiguous.`, { code: "ambiguous-ref", fix, near }), origin);
    } else if (!found.length && !this.broken.has(reference.name)) {
      const details = { code: "unknown-ref", unknown: name, near };
      report(new Fault(`No action is named "${name}".`, details), origin);
    }
    return choices.length === 1 ? found[0] : undefined;
  }

  /** @param {Action} action */
  sqlName(action) {
    return `\`${dotted(finalTarget(action, this.settings))}\``;
  }
}

/**
 * Return the line of a definitions file that is running, through whatever helpers it called.
 * @returns {Place}
 */
function caller() {
  const frames = framesOf(new Error());
  return frames.find(([file]) => file.startsWith("definitions/")) ?? [progress.file, null];
}

/**
 * Return the functions that a project sees, both as globals and on `dataform`.
 * @param {Session} session
 * @param {(path: string) => any} load Gives the exports of a file, by its path from the root.
 */
function functionsOf(session, load) {
  /** @param {string} type */
  const definer = (type) => (/** @type {unknown} */ name, /** @type {unknown} */ sqlOrConfig) => {
    const isConfig = typeof sqlOrConfig === "object" && !Array.isArray(sqlOrConfig);
    const builder = new Builder(session.define(type, caller(), name, isConfig ? sqlOrConfig : {}));
    return isConfig ? builder : builder.query(sqlOrConfig);
  };
  /** @param {string} path */
  const besideCaller = (path) => join(dirname(caller()[0]), path);

  return {
    publish: definer("view"),
    operate: definer("operations"),
    assert: definer("assertion"),
    test: definer("test"),
    declare: (/** @type {object} */ config) => definer("declaration")(undefined, config),
    notebook(/** @type {any} */ { location, ...config }) {
      const filename = besideCaller(config.filename);
      const whole = { schema: location, ...config, filename };
      return definer("notebook")(stem(filename), whole).ipynb(load(filename).asJson);
    },
    getContents(/** @type {string} */ path) {
      const { contents } = load(besideCaller(path));
      if (typeof contents === "string") return contents;
      throw new Fault(`getContents cannot read "${path}".`, { fix: "Name a .md file." });
    },
    // Only just-in-time code reads this data, and only Dataform's service runs that.
    jitData() {},
  };
}

/**
 * Return the `dataform` global.
 * @param {Session} session
 * @param {object} functions
 */
function dataformOf(session, functions) {
  return {
    ...functions,
    projectConfig: session.settings,
    get actions() {
      session.wereListed = true;
      return session.actions.map((action) => new Builder(action));
    },
    resolve(/** @type {unknown[]} */ ...args) {
      const action = session.lookUp(referenceOf(...args), caller());
      return action ? session.sqlName(action) : "";
    },
  };
}

module.exports = { Session, dataformOf, functionsOf };
