// Runs a project's JavaScript: its includes, its definitions, and then the SQL of its actions.

const { exposeBuiltIns } = require("./built_ins.js");
const { draftsOf } = require("./drafts.js");
const { prepare } = require("./environment.js");
const { attempt, faults, progress } = require("./faults.js");
const { tracing } = require("./fillings.js");
const masthead = require("./masthead.js");
const { Modules } = require("./modules.js");
const { outliner, standIn } = require("./outline.js");
const { nodePath, stem } = require("./paths.js");
const { presets } = require("./presets.js");
const { framesOf } = require("./scripts.js");
const { Session, dataformOf, functionsOf } = require("./session.js");
const { SqlxFile } = require("./sqlx.js");

/**
 * @typedef {object} Job See javascript/drafts.py.
 * @property {number} now_ms
 * @property {Record<string, any>} settings
 * @property {Record<string, any>} unset What a setting reads as if the project has none.
 * @property {string[]} includes
 * @property {string[]} definitions
 * @property {Entry[]} entries
 * @property {Record<string, object>} presets
 * @property {Record<string, unknown>} built_in
 * @property {string[]} defaulted
 * @property {boolean} is_plain
 * @property {string[][]} granted
 * @property {boolean} with_map
 * @property {boolean} with_outline
 * @property {import("./outline.js").Outline | null} others
 *
 * @typedef {object} Entry An action that Python has read from YAML.
 * @property {string} type
 * @property {import("./faults.js").Place} origin
 * @property {string} name
 * @property {object} config
 * @property {string} [sql]
 * @property {string} [contents]
 * @property {string} [task]
 */

const DRAFTS_PER_BATCH = 200;
const ESCAPES = /\\(?:\\|(ud[89a-f]..))/g;

/**
 * Make each include a global. They load on first use, so that one may use another.
 * @param {string[]} includes
 * @param {Modules} modules
 */
function exposeIncludes(includes, modules) {
  for (const path of includes) {
    const name = stem(path);
    if (path !== `includes/${name}.js` && includes.includes(`includes/${name}.js`)) continue;
    /** @param {unknown} value */
    const set = (value) => Reflect.defineProperty(globalThis, name, { value, writable: true });
    const get = () => modules.load(path);
    Reflect.defineProperty(globalThis, name, { get, set, configurable: true });
  }
}

/**
 * Return a job's outcome as JSON: first all but the drafts, and then batches of drafts.
 * @param {Job} job
 * @param {import("./modules.js").Source[]} sources
 */
function compile(job, sources) {
  const clock = prepare(job.now_ms);
  const session = new Session(Object.assign(Object.create(job.unset), { vars: {} }, job.settings));
  const refused = exposeBuiltIns(job, session.settings.vars, clock);
  tracing.isOn = job.with_map;
  presets.rendered = job.presets;
  const builtIn = new Map();
  const modules = new Modules(sources, builtIn, (path, sql) => new SqlxFile(session, path, sql));
  modules.precompile(job.definitions);
  const functions = functionsOf(session, (path) => modules.require(`/${path}`, path));
  const dataform = dataformOf(session, functions);
  builtIn.set("path", nodePath).set("node:path", nodePath);
  builtIn.set("@dataform/core", { session: dataform });
  /** @type {object[]} */
  const assignments = [];
  const reservations = masthead.mastheadOf(
    assignments,
    () => framesOf(new Error())[0] ?? [progress.file, null],
  );
  for (const name of masthead.NAMES) builtIn.set(name, reservations);
  exposeIncludes(job.includes, modules);
  Object.assign(globalThis, functions, { dataform });

  for (const path of job.includes) attempt([path, null], () => modules.load(path));
  if (job.others) standIn(session, job.others);
  for (const entry of job.entries) attempt(entry.origin, () => session.enter(entry));
  for (const path of job.definitions) {
    if (attempt([path, null], () => [modules.load(path)]) === undefined)
      session.broken.add(stem(path));
  }

  const outline = job.with_outline ? outliner(session) : undefined;
  const drafts = inBatches(draftsOf(session));
  session.checkSize(); // The project may have caught the first refusal.
  const findings = JSON.stringify({
    faults,
    assignments,
    outline: outline?.(),
    reads_clock: clock.wasRead,
    refused: refused(),
    missed_folders: [...modules.missed.folders],
    missed_packages: [...modules.missed.packages],
    missed_presets: [...presets.missed],
  });
  return [findings, ...drafts];
}

/**
 * Join lines into short batches. Each batch is copied several times on its way to Python, and short
 * copies reuse the same memory, which is faster than taking more from the system.
 * @param {Iterable<string | undefined>} lines
 */
function inBatches(lines) {
  const batches = [];
  const batch = [];
  for (const line of lines) {
    if (line && batch.push(line) === DRAFTS_PER_BATCH) batches.push(batch.splice(0).join("\n"));
  }
  return [...batches, batch.join("\n")];
}

/**
 * Replace each half of a surrogate pair, which has no form in UTF-8. Cutting a text can leave one.
 * @param {string} json
 */
function wellFormed(json) {
  return json.includes("\\ud")
    ? json.replace(ESCAPES, (all, half) => (half ? "\ufffd" : all))
    : json;
}

/** @type {any[]} The job, and then its sources in batches. */
const parts = [];

module.exports = {
  progress: progress.memory,
  /** Python passes JSON to this function, which is faster than having V8 parse it as code. */
  accept(/** @type {string} */ part) {
    parts.push(JSON.parse(part));
  },
  run() {
    const [job, ...batches] = parts;
    return compile(job, batches.flat()).map(wellFormed);
  },
};
