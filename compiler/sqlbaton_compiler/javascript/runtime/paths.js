// Node's "path", the one built-in module that Dataform offers. The project's root is "/".

/** @param {string} path */
function normalize(path) {
  const isAbsolute = path.startsWith("/");
  const kept = [];
  for (const part of path.split("/")) {
    if (part === ".." && kept.length && kept.at(-1) !== "..") kept.pop();
    else if (part && part !== ".") kept.push(part);
  }
  return (isAbsolute ? "/" : "") + kept.join("/") || ".";
}

/** @param {string[]} parts */
function join(...parts) {
  return normalize(parts.filter(Boolean).join("/"));
}

/** @param {string[]} parts */
function resolve(...parts) {
  return parts.reduce((base, part) => join(part.startsWith("/") ? "" : base, part), "/");
}

/**
 * @param {string} from
 * @param {string} to
 */
function relative(from, to) {
  const [up, down] = [from, to].map((path) => resolve(path).split("/").filter(Boolean));
  while (up.length && up[0] === down[0]) {
    up.shift();
    down.shift();
  }
  return [...up.map(() => ".."), ...down].join("/");
}

/** @param {string} path */
function dirname(path) {
  const slash = path.lastIndexOf("/");
  return slash < 0 ? "." : path.slice(0, slash) || "/";
}

/** @param {string} path */
function basename(path, suffix = "") {
  const name = path.split("/").findLast(Boolean) ?? "";
  return suffix && name.endsWith(suffix) ? name.slice(0, -suffix.length) : name;
}

/** @param {string} path */
function extname(path) {
  const name = basename(path);
  return name.lastIndexOf(".") > 0 ? name.slice(name.lastIndexOf(".")) : "";
}

/** @param {string} path */
function parse(path) {
  const ext = extname(path);
  return { dir: dirname(path), base: basename(path), name: basename(path, ext), ext };
}

/**
 * Return a file's name up to the first dot, which is the name of its action or its global.
 * @param {string} path
 */
function stem(path) {
  const start = path.lastIndexOf("/") + 1;
  const dot = path.indexOf(".", start);
  return path.slice(start, dot < 0 ? undefined : dot);
}

const nodePath = {
  basename,
  dirname,
  extname,
  join,
  normalize,
  parse,
  relative,
  resolve,
  sep: "/",
};

module.exports = { dirname, join, nodePath, stem };
