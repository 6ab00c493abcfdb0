// Compiles the project's scripts, and traces the frames of a stack back to their files.

/** @typedef {[path: string, code: string]} Script */

const PARAMETERS = "exports, require, module, __filename, __dirname, $sqlx";
const FRAME = /source-(\d+):(\d+):\d+\)?$/gm;
const LINE_END = /\r\n?|[\n\u2028\u2029]/;
const HEAD_LINES = 2; // `new Function` puts these before the code.

/**
 * Each text that V8 has compiled: its scripts, and once a stack needs it, the line before each.
 * @type {{ scripts: Script[], starts?: number[] }[]}
 */
const units = [];

/**
 * @param {string} parameters
 * @param {string} code
 * @param {Script[]} scripts Those in the code. Each starts on the line after the last one's end.
 */
function compileUnit(parameters, code, scripts) {
  // Stacks show a number rather than a path, since a source URL cannot hold a space.
  const url = `source-${units.push({ scripts }) - 1}`;
  return new Function(parameters, `${code}\n//# sourceURL=${url}`);
}

/**
 * Return a script as a function, or throw its syntax error.
 * @param {Script} script
 */
function compileOne(script) {
  return compileUnit(PARAMETERS, script[1], [script]);
}

/**
 * Return each script as a function, or nothing if any has a syntax error. V8 compiles many short
 * scripts much faster together than one by one.
 * @param {Script[]} scripts
 * @returns {Function[]}
 */
function compileTogether(scripts) {
  const functions = scripts.map(([, code]) => `(function(${PARAMETERS}){${code}\n}),`);
  try {
    const compiled = compileUnit("", `return [${functions.join("")}]`, scripts)();
    // A comment or a string that one script leaves open may end in the next, and so hide it.
    return compiled.length === scripts.length ? compiled : [];
  } catch {
    return [];
  }
}

/**
 * Return the places in the project that an error came through, innermost first.
 * @param {any} error
 * @returns {import("./faults.js").Place[]}
 */
function framesOf(error) {
  const frames = Array.from(String(error?.stack).matchAll(FRAME));
  return frames.flatMap(([, id, line]) => (units[+id] ? [placeIn(units[+id], +line)] : []));
}

/**
 * @param {(typeof units)[number]} unit
 * @param {number} line
 * @returns {import("./faults.js").Place}
 */
function placeIn(unit, line) {
  const { scripts } = unit;
  if (!unit.starts) {
    let start = HEAD_LINES;
    const later = scripts.slice(0, -1).map(([, code]) => (start += code.split(LINE_END).length));
    unit.starts = [HEAD_LINES, ...later];
  }
  const index = unit.starts.findLastIndex((start, at) => start < line || !at);
  return [scripts[index][0], line - unit.starts[index]];
}

module.exports = { compileOne, compileTogether, framesOf };
