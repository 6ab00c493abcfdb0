// Merges a preset into a config. Python has already merged nested presets and rendered their Jinja.

const presets = {
  /**
   * By preset, file and action, since Jinja may read `task.name`.
   * @type {Record<string, Record<string, any>>}
   */
  rendered: {},
  /** @type {Set<string>} Python renders these, and runs the project again. */
  missed: new Set(),
};

/** @param {unknown} value */
const isMapping = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/** @param {unknown} value */
const isNames = (value) => Array.isArray(value) || typeof value === "string";

/** @type {Record<string, string>} */
const SYNONYMS = { dataset: "schema", project: "database", dependencyTargets: "dependencies" };

/**
 * Give each setting one spelling, so that a preset and a config meet on the same key.
 * @param {Record<string, any>} config
 * @param {boolean} isTest In a test, `dataset` names the action under test.
 * @returns {Record<string, any>}
 */
function withStandardKeys(config, isTest) {
  return Object.entries(config).reduce((all, [key, value]) => {
    if (key === "bigquery" && isMapping(value)) return merged(all, value);
    return merged(all, { [(!isTest && SYNONYMS[key]) || key]: value });
  }, {});
}

/**
 * Mappings merge, lists join with the parent's first, and otherwise the child wins.
 * @param {any} parent
 * @param {any} child
 * @returns {any}
 */
function merged(parent, child) {
  if (child === undefined) return parent;
  // One name may stand for a list of one.
  const areNames = isNames(parent) && isNames(child);
  if (areNames && (Array.isArray(parent) || Array.isArray(child))) return [parent, child].flat();
  if (!isMapping(parent) || !isMapping(child)) return child;
  const both = Object.keys(child).map((key) => [key, merged(parent[key], child[key])]);
  return { ...parent, ...Object.fromEntries(both) };
}

/**
 * @param {any} config
 * @param {string} file
 * @param {string} name
 * @param {string} [type]
 */
function withPreset(config, file, name, type) {
  if ((config.preset ?? null) === null) return config;
  const { preset, ...own } = config;
  const key = `${preset}\n${file}\n${name}`;
  if (!presets.rendered[key]) presets.missed.add(key);
  const inherited = presets.rendered[key] ?? {};
  const isTest = (own.type ?? inherited.type ?? type) === "test";
  return merged(withStandardKeys(inherited, isTest), withStandardKeys(own, isTest));
}

module.exports = { presets, withPreset };
