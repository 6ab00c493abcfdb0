// `require`, over the files that Python handed in. Nothing else of the host can be reached.

const { Fault, progress, withDetails } = require("./faults.js");
const { dirname, join } = require("./paths.js");
const { compileOne, compileTogether } = require("./scripts.js");

/**
 * @typedef {import("./sqlx.js").PlainSql} PlainSql
 * @typedef {"script" | "json" | "unreadable"} Kind
 * @typedef {[path: string, kind: Kind, text: string, plainSql: PlainSql | null]} Source
 * @typedef {{ exports: any, failure?: unknown }} Module
 * @typedef {{ source: Source, script: Function | null, module: Module | null }} File
 */

const ENDINGS = ["", ".js", ".json", ".cjs", ".sql", ".sqlx", ".yaml", ".yml"];
const BATCH_SIZE = 100;
const RELATIVE = /^\.\.?(\/|$)/;
const PACKAGE_NAME = /^(@[^/]+\/)?[^./][^/]*/;

class Modules {
  /** @type {Map<string, File>} */
  #files = new Map();

  /** Folders and packages that a `require` did not find. Python may be able to supply them. */
  missed = { folders: new Set(), packages: new Set() };

  /**
   * @param {Source[]} sources
   * @param {Map<string, unknown>} builtIn Modules that need no file, by name.
   * @param {(path: string, plainSql: PlainSql) => object} sqlxFor Makes the `$sqlx` of a SQLX file.
   */
  constructor(sources, builtIn, sqlxFor) {
    for (const source of sources)
      this.#files.set(source[0], { source, script: null, module: null });
    this.builtIn = builtIn;
    this.sqlxFor = sqlxFor;
  }

  /**
   * Compile the SQLX among these files in batches. A batch with a syntax error is left for `load`.
   * @param {string[]} paths
   */
  precompile(paths) {
    const sqlx = paths.map((path) => this.#file(path)).filter(({ source }) => source[3]);
    for (let start = 0; start < sqlx.length; start += BATCH_SIZE) {
      const batch = sqlx.slice(start, start + BATCH_SIZE);
      const functions = compileTogether(batch.map(({ source }) => [source[0], source[2]]));
      functions.forEach((script, index) => (batch[index].script = script));
    }
  }

  /**
   * Return a file's exports, running it the first time. A failure is thrown to every caller.
   * @param {string} path
   */
  load(path) {
    const file = this.#file(path);
    let { module } = file;
    if (!module) {
      module = file.module = { exports: {} };
      const caller = progress.file;
      progress.file = path;
      try {
        this.#run(file, module);
      } catch (error) {
        module.failure = error;
      }
      progress.file = caller;
    }
    if ("failure" in module) throw module.failure;
    return module.exports;
  }

  /**
   * @param {string} request
   * @param {string} from The file that asks.
   */
  require(request, from) {
    if (this.builtIn.has(request)) return this.builtIn.get(request);
    const bases = candidates(request, dirname(from));
    for (const base of bases) {
      const path = this.#fileAt(base) ?? this.#entryOf(base);
      if (path) return this.load(path);
    }
    for (const base of bases) this.missed.folders.add(base.split("/", 1)[0]);
    const name = PACKAGE_NAME.exec(request)?.[0];
    if (name) this.missed.packages.add(name);
    const fix =
      "Name a file of the project, from its root or from this file, or a package of package.json. " +
      'Of Node\'s own modules, only "path" exists.';
    const fault = new Fault(`Cannot find module "${request}".`, {
      code: "unknown-module",
      fix,
      unreadable: `node_modules/${name}`,
    });
    throw Object.assign(fault, { code: "MODULE_NOT_FOUND" });
  }

  /** @param {string} path */
  #file(path) {
    return /** @type {File} */ (this.#files.get(path));
  }

  /** @param {string} base */
  #fileAt(base) {
    const ending = ENDINGS.find((ending) => this.#files.has(base + ending));
    return ending === undefined ? undefined : base + ending;
  }

  /** @param {string} folder */
  #entryOf(folder) {
    const manifest = join(folder, "package.json");
    const main = join(folder, (this.#files.has(manifest) && this.load(manifest).main) || "index");
    return (
      this.#fileAt(main) ?? this.#fileAt(`${main}/index`) ?? this.#fileAt(join(folder, "index"))
    );
  }

  /**
   * @param {File} file
   * @param {Module} module
   */
  #run(file, module) {
    const [path, kind, text, plainSql] = file.source;
    if (kind === "unreadable") {
      // Projects use this type to distinguish a broken optional file from an absent one.
      throw withDetails(new SyntaxError(text), { unreadable: path });
    }
    if (kind === "json") {
      module.exports = JSON.parse(text);
      return;
    }
    const require = (/** @type {unknown} */ request) => this.require(String(request), path);
    const sqlx = plainSql ? this.sqlxFor(path, plainSql) : undefined;
    const filename = `/${path}`;
    const script = file.script ?? compile(path, text);
    script.call(module.exports, module.exports, require, module, filename, dirname(filename), sqlx);
  }
}

/**
 * Return where a request may point, best first: as Node looks, and then from the project's root.
 * @param {string} request
 * @param {string} folder
 */
function candidates(request, folder) {
  if (RELATIVE.test(request)) return [join(folder, request), join(request)];
  if (request.startsWith("/")) return [join(".", request)];
  const bases = [];
  for (let above = folder; above !== "."; above = dirname(above)) {
    bases.push(join(above, "node_modules", request));
  }
  return [...bases, join("node_modules", request), join(request)];
}

/**
 * @param {string} path
 * @param {string} code
 * @returns {Function}
 */
function compile(path, code) {
  try {
    return compileOne([path, code]);
  } catch (error) {
    throw withDetails(error, { unparsed: path });
  }
}

module.exports = { Modules };
