// The globals that a project sees: empty versions of Node's usual ones, and a fixed clock.

/**
 * Make every reading of the time give one instant, and note whether there was a reading.
 * @param {number} nowMs
 */
function stopClock(nowMs) {
  const clock = { wasRead: false };
  const read = () => {
    clock.wasRead = true;
    return nowMs;
  };

  const RealDate = Date;
  RealDate.now = read;
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    apply: () => new RealDate(read()).toString(),
    construct: (_, args, type) => Reflect.construct(RealDate, args.length ? args : [read()], type),
  });

  // A formatter that is given no date formats the present.
  const formatter = Intl.DateTimeFormat.prototype;
  const { formatToParts } = formatter;
  const format = Object.getOwnPropertyDescriptor(formatter, "format")?.get;
  formatter.formatToParts = function (date = read()) {
    return formatToParts.call(this, date);
  };
  Object.defineProperty(formatter, "format", {
    get() {
      return (date = read()) => format?.call(this)(date);
    },
  });
  return clock;
}

/** @param {number} nowMs */
function prepare(nowMs) {
  // Dataform has none of these, and each could read the real clock or run after the compile.
  for (const name of ["Temporal", "WebAssembly", "setTimeout", "clearTimeout"]) {
    Object.assign(globalThis, { [name]: undefined });
  }
  Object.assign(globalThis, {
    global: globalThis,
    process: { env: {}, argv: [], platform: "linux", versions: {}, cwd: () => "/" },
  });
  // Deep enough to reach the project's own frames from inside a package.
  Object.assign(Error, { stackTraceLimit: 50 });
  return stopClock(nowMs);
}

module.exports = { prepare };
