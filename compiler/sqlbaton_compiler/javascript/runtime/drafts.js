// Once every file has run: renders and links the actions, and writes each as a draft for Python.

const { Fault, attempt } = require("./faults.js");
const { takeFillings } = require("./fillings.js");
const { append, finalTarget } = require("./names.js");
const { render } = require("./rendering.js");
const { renderTest } = require("./unit_tests.js");

/**
 * @typedef {import("./actions.js").Action} Action
 * @typedef {import("./rendering.js").Rendering} Rendering
 * @typedef {import("./session.js").Session} Session
 *
 * @typedef {object} Rendered
 * @property {Action} action
 * @property {Rendering[] | undefined} renderings Undefined if rendering failed.
 * @property {ReturnType<typeof takeFillings>} filled
 */

const MAX_NESTING = 100;

/**
 * Refuse a config that nests more deeply than Python can read.
 * @param {any} value
 */
function checkNesting(value, depth = 0) {
  if (typeof value !== "object" || !value) return;
  if (depth > MAX_NESTING) {
    const fix = "Flatten it, and see that it does not hold itself.";
    throw new Fault(`This config nests more than ${MAX_NESTING} levels deep.`, { fix });
  }
  for (const key in value) checkNesting(value[key], depth + 1);
}

/**
 * Define the assertions that a table's config asks for. Python writes their SQL.
 * @param {Session} session
 * @param {Action} parent
 */
function defineChecks(session, parent) {
  const { uniqueKey, uniqueKeys, nonNull, rowConditions } = parent.config.assertions;
  const prefix = session.settings.builtinAssertionNamePrefix;
  const stem = `${prefix ? `${prefix}_` : ""}${parent.target.schema}_${parent.target.name}`;
  /** @type {(ending: string, key?: number) => void} */
  const define = (ending, key) => {
    const config = { tags: parent.tags, disabled: parent.config.disabled, fileName: parent.file };
    const check = session.define(
      "assertion",
      parent.origin,
      `${stem}_assertions_${ending}`,
      config,
    );
    check.check = { parent, key };
    check.dependOn(parent, {});
  };
  const keys = uniqueKey?.length ? [uniqueKey] : Array.isArray(uniqueKeys) ? uniqueKeys : [];
  keys.forEach((_, key) => define(`uniqueKey_${key}`, key));
  if (nonNull?.length || rowConditions?.length) define("rowConditions");
}

/**
 * Index the actions defined since the last call, and return them in Dataform's order of rendering,
 * which projects that pass values through globals rely on.
 * @param {Session} session
 * @param {boolean} isLate Whether a js block defined them. It runs again for each block of SQL.
 */
function admit(session, isLate) {
  const admitted = [];
  for (const action of session.actions) {
    if (isLate && session.index.find(action.target).some(({ file }) => file === action.file))
      continue;
    if (action.type !== "test") session.index.add(action);
    const isStored = action.isRelation && action.type !== "inline";
    if (isStored && action.config.assertions) defineChecks(session, action);
    admitted.push(action);
  }
  session.actions = [];
  /** @param {Action} action */
  const rank = (action) => (action.isRelation ? 0 : action.type === "operations" ? 1 : 2);
  return admitted.sort((one, other) => rank(one) - rank(other));
}

/**
 * Render an action's SQL, and find the dependencies that its config lists.
 * @param {Session} session
 * @param {Action} action
 */
function renderAll(session, action) {
  const linkListed = () => {
    for (const reference of action.references.splice(0)) {
      const parent = session.lookUp(reference, action.origin);
      if (parent) action.dependOn(parent, reference);
    }
  };
  linkListed();
  if (action.type === "declaration" || action.check) return [];
  const renderings = [render(session, action, false)];
  if (action.type === "incremental") renderings.push(render(session, action, true));
  linkListed();
  return renderings;
}

/**
 * Return, for each action, the assertions that read it.
 * @param {Iterable<Action>} actions
 */
function assertionsByParent(actions) {
  /** @type {Map<Action, Action[]>} */
  const assertions = new Map();
  for (const action of actions) {
    if (action.type !== "assertion") continue;
    for (const parent of action.parents.keys()) append(assertions, parent, action);
  }
  return assertions;
}

/**
 * @param {Action} action
 * @param {Map<Action, Action[]>} assertions
 */
function dependenciesOf(action, assertions) {
  // Assertions on one table would wait for each other for ever.
  const byDefault = action.type !== "assertion" && action.config.dependOnDependencyAssertions;
  const dependencies = new Set();
  for (const [parent, withAssertions] of action.parents) {
    if (parent.type !== "inline") dependencies.add(parent);
    if (!(withAssertions ?? byDefault)) continue;
    for (const assertion of assertions.get(parent) ?? []) {
      if (assertion !== action) dependencies.add(assertion);
    }
  }
  return [...dependencies];
}

/**
 * Render the actions. Unit tests are only listed, since they need every action.
 * @param {Session} session
 */
function renderActions(session) {
  /** @type {Rendered[]} */
  const rendered = [];
  const queue = admit(session, false);
  for (const action of queue) {
    if (action.type === "test" || action.type === "inline") continue;
    const renderings = attempt(action.origin, () => renderAll(session, action));
    rendered.push({ action, renderings, filled: takeFillings(renderings ?? []) });
    if (session.actions.length) for (const late of admit(session, true)) queue.push(late);
  }
  return { rendered, tests: queue.filter(({ type }) => type === "test") };
}

/** Writes drafts as JSON. See javascript/drafts.py. */
class DraftWriter {
  /** @type {Map<Action, string>} */
  #names = new Map();

  /**
   * @param {Session} session
   * @param {Map<Action, Action[]>} assertions Those that read each action.
   */
  constructor(session, assertions) {
    this.session = session;
    this.assertions = assertions;
  }

  /** @param {Rendered} rendered */
  action({ action, renderings, filled }) {
    const { check } = action;
    const draft = this.#commonFields(action, filled);
    draft.dependencies = dependenciesOf(action, this.assertions).map((one) => this.#nameOf(one));
    draft.renderings = renderings;
    draft.contents = action.contents;
    draft.task = action.task;
    if (action.isJustInTime) draft.just_in_time = true;
    if (check) draft.check = [this.#nameOf(check.parent), check.key];
    return JSON.stringify(draft);
  }

  /** @param {Action} test */
  test(test) {
    const found = renderTest(this.session, test);
    const filled = takeFillings(found ? [found.rendering, [[found.expected]]] : []);
    if (!found) return undefined;
    const subject = partsOf(finalTarget(found.subject, this.session.settings));
    return JSON.stringify({
      ...this.#commonFields(test, filled),
      test: [subject, found.rendering, found.existing, found.expected],
      test_of: found.subject.origin[0],
      inputs: found.given,
      missing_inputs: found.missingInputs,
    });
  }

  /**
   * @param {Action} action
   * @param {Rendered["filled"]} filled
   * @returns {Record<string, unknown>}
   */
  #commonFields(action, { fillings, added }) {
    const { type, origin, file, config, tags } = action;
    checkNesting(config);
    config.tags = tags.length > 1 ? [...new Set(tags)] : tags;
    const target = partsOf(finalTarget(action, this.session.settings));
    return {
      type,
      origin,
      file,
      target,
      canonical: partsOf(action.target),
      config,
      fillings,
      added,
    };
  }

  /** @param {Action} action */
  #nameOf(action) {
    let name = this.#names.get(action);
    if (name === undefined) {
      name = partsOf(finalTarget(action, this.session.settings)).filter(Boolean).join(".");
      this.#names.set(action, name);
    }
    return name;
  }
}

/** @param {import("./names.js").Target} target */
function partsOf({ database = "", schema = "", name }) {
  return [database, schema, name];
}

/**
 * Yield the JSON of each action's draft, and then of each unit test's.
 * @param {Session} session
 */
function* draftsOf(session) {
  const { rendered, tests } = renderActions(session);
  const writer = new DraftWriter(session, assertionsByParent(rendered.map(({ action }) => action)));
  for (const each of rendered) yield attempt(each.action.origin, () => writer.action(each));
  for (const test of tests) yield attempt(test.origin, () => writer.test(test));
}

module.exports = { draftsOf };
