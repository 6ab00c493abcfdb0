// Adds start_dt, end_dt and full_load to the project's vars.

const { progress } = require("./faults.js");

/**
 * Add the built-ins to the vars, hidden from a loop over the vars.
 *
 * Without parameters, a file sees a default value only if javascript/built_ins.py grants it.
 * @param {import("./main.js").Job} job
 * @param {object} vars
 * @param {{ wasRead: boolean }} clock
 * @returns {() => string[][]} Lists each file that found one unset, with the var's name.
 */
function exposeBuiltIns({ built_in, defaulted, is_plain, granted }, vars, clock) {
  const withheld = is_plain ? defaulted : [];
  const grants = new Set(granted.map((read) => JSON.stringify(read)));
  /** @type {Set<string>} */
  const refused = new Set();

  /** @param {string} name */
  function read(name) {
    const key = JSON.stringify([progress.file, name]);
    if (withheld.includes(name) && !grants.has(key)) return void refused.add(key);
    clock.wasRead ||= defaulted.includes(name);
    return built_in[name];
  }

  for (const name of Object.keys(built_in)) {
    if (name in vars || withheld.includes(name)) continue;
    /** @param {unknown} value */
    const set = (value) => Reflect.defineProperty(vars, name, { value, writable: true });
    Reflect.defineProperty(vars, name, { get: () => read(name), set, configurable: true });
  }
  // Unlike a getter, a prototype can see a read and still leave `"start_dt" in vars` false.
  const listener = new Proxy(Object.prototype, {
    get: (target, key, receiver) =>
      typeof key === "string" && withheld.includes(key)
        ? read(key)
        : Reflect.get(target, key, receiver),
  });
  Object.setPrototypeOf(vars, listener);
  return () => Array.from(refused, (key) => JSON.parse(key));
}

module.exports = { exposeBuiltIns };
