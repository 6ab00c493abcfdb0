// Reads and writes the address after the "#": the open action, the list and the search.

/** Whether the page can link to other pages. A saved page cannot. */
export function isServed() {
  return Boolean(document.querySelector("#bar nav"));
}

export function here() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {Record<string, string | undefined>} place Empty parts are left out. */
export function addressOf(place) {
  const given = Object.entries(place).flatMap(([key, value]) => (value ? [[key, value]] : []));
  return `#${new URLSearchParams(given)}`;
}

/**
 * Changes parts of the address, with no new step in the browser's history.
 * @param {Record<string, string>} changes
 */
export function amendAddress(changes) {
  const address = addressOf({ ...Object.fromEntries(here()), ...changes });
  if (address !== (location.hash || "#")) history.replaceState(null, "", address);
}

/**
 * Finds the action that the address names. Profiles and flags rename tables, so pages link to each
 * other by canonical name. That name holds the default project and dataset, which can differ too,
 * so the file is the fallback.
 * @template {{canonical: string, file: string}} T
 * @param {Map<string, T>} named
 * @returns {T | undefined}
 */
export function findAddressed(named) {
  const [name, file] = [here().get("action"), here().get("file")];
  if (!name || named.has(name)) return named.get(name ?? "");
  const table = name.slice(name.lastIndexOf("."));
  const all = [...named].map(([own, it]) => ({ it, canonical: it.canonical || own }));
  const found =
    all.find(({ canonical }) => canonical === name) ??
    all.find(({ it, canonical }) => it.file === file && canonical.endsWith(table));
  return found?.it;
}
