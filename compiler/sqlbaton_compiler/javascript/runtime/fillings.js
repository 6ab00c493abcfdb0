// Fills in the placeholders of SQLX, and records their values for the source map.
// See model/source_map.py.

/** @typedef {[file: string, block: number, values: string[], isNested?: true]} Filling */

const tracing = { isOn: false };
/** @type {Filling[]} */
let fillings = [];
/** @type {string[]} The statements that those blocks gave. */
let statements = [];
/** How many blocks are being filled. In a test, `ref` fills another block. */
let depth = 0;

/**
 * Return the statements of one block of a file.
 * @param {string} file
 * @param {number} block
 * @param {string[][]} plainSql For each statement, the SQL round its placeholders.
 * @param {() => string[]} evaluate Gives the values of the placeholders.
 */
function fillBlock(file, block, plainSql, evaluate) {
  depth++;
  try {
    const values = evaluate();
    const filled = interleave(plainSql, values);
    if (tracing.isOn) {
      fillings.push(depth > 1 ? [file, block, values, true] : [file, block, values]);
      for (const sql of filled) statements.push(sql);
    }
    return filled;
  } finally {
    depth--;
  }
}

/**
 * @param {string[][]} plainSql
 * @param {string[]} values
 */
function interleave(plainSql, values) {
  let next = 0;
  return plainSql.map((texts) => {
    const pieces = [texts[0]];
    for (let at = 1; at < texts.length; at++) pieces.push(values[next++], texts[at]);
    return pieces.join(""); // JSON.stringify is slower on a string that was built with `+`.
  });
}

/**
 * Return the fillings since the last call, and the statements that no block gave.
 * @param {string[][][]} renderings
 */
function takeFillings(renderings) {
  /** @type {{ fillings?: Filling[], added?: string[] }} */
  const taken = {};
  if (!fillings.length) return taken;
  let next = 0; // They mostly come in the order in which they were rendered.
  for (const rendering of renderings) {
    for (const part of rendering) {
      for (const sql of part) {
        if (sql === statements[next]) next++;
        else if (!statements.includes(sql)) (taken.added ??= []).push(sql);
      }
    }
  }
  taken.fillings = fillings;
  fillings = [];
  statements = [];
  return taken;
}

module.exports = { fillBlock, takeFillings, tracing };
