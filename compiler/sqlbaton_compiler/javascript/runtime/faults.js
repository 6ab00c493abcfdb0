// Collects what goes wrong, with the stack frames that lie in the project's files.

const { framesOf } = require("./scripts.js");

/**
 * @typedef {[file: string, line: number | null]} Place
 * @typedef {object} Details
 * @property {string} [code] The diagnostic's code. The default is "invalid-definition".
 * @property {string} [fix]
 * @property {string} [near] A word that marks the faulty line.
 * @property {string} [unknown] A name that no action has, for Python to suggest the nearest.
 * @property {string} [unreadable] A file or a package that Python may have failed to read.
 * @property {string} [unparsed] A file with a syntax error, for Python to find the line of.
 * @property {string} [returned] A SQLX file whose js block returned.
 */

/** Kept apart from the errors, so that nothing that a project throws can forge them. */
const detailsOf = new WeakMap();

/**
 * @param {any} error
 * @param {Details} details
 */
function withDetails(error, details) {
  detailsOf.set(error, details);
  return error;
}

/** A fault that the compiler itself finds in the project. */
class Fault extends Error {
  /**
   * @param {string} message
   * @param {Details} details
   */
  constructor(message, details) {
    super(message);
    withDetails(this, details);
  }
}

/** Ends the compile. Python puts "The project's JavaScript" before its message. */
class PastLimit extends Error {
  name = "PastLimit";
}

/** @type {object[]} */
const faults = [];

/**
 * @param {any} error Anything that was thrown.
 * @param {Place} origin What to blame if the stack holds none of the project's files.
 */
function report(error, origin) {
  const message = messageOf(error);
  const details = detailsOf.get(error) ?? { code: "javascript-error" };
  const kind = error instanceof Error ? String(error.name) : "";
  faults.push({ ...details, message, kind, frames: framesOf(error), origin });
}

/** @param {unknown} error */
function messageOf(error) {
  if (error instanceof Error) return String(error.name === "Error" ? error.message : error);
  return typeof error === "string" ? error : `${JSON.stringify(error)} was thrown.`;
}

/** The place that is running. Python reads it from shared memory, in case a limit is passed. */
class Progress {
  /** An offset in the file, or 0 if none is known, and then the file's name, ended by a zero. */
  memory = new SharedArrayBuffer(2048);
  #offset = new Uint32Array(this.memory, 0, 1);
  #name = new Uint16Array(this.memory, 4);
  #file = "";

  set offset(/** @type {number} */ offset) {
    this.#offset[0] = offset;
  }

  get file() {
    return this.#file;
  }

  set file(path) {
    this.offset = 0;
    if (path === this.#file) return;
    this.#file = path;
    const name = this.#name;
    for (let at = 0; at < path.length; at++) name[at] = path.charCodeAt(at);
    name[path.length] = 0;
  }
}

const progress = new Progress();

/**
 * Do some of the project's work, and report whatever it throws.
 * @template T
 * @param {Place} origin
 * @param {() => T} work
 */
function attempt(origin, work) {
  progress.file = origin[0];
  try {
    return work();
  } catch (error) {
    if (error instanceof PastLimit) throw error;
    report(error, origin);
    return undefined;
  }
}

module.exports = { Fault, PastLimit, attempt, faults, progress, report, withDetails };
