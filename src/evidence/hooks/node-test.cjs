// `node --test` runs each file in a process of its own, which writes its events to standard output. This listens to those.
// A reporter in `NODE_OPTIONS` would make Node refuse a command that names a reporter too.

const isChild = process.env.NODE_TEST_CONTEXT === "child-v8";

exports.isThisProcess = () => isChild || process.execArgv.includes("--test");

/** Starting Node for each file that is not wanted would take longer than the wanted tests. */
function skipUnwanted(/** @type {import("./node.cjs").Hook} */ { isWanted }) {
  const { prototype } = require("node:child_process").ChildProcess;
  const spawn = Reflect.get(prototype, "spawn");
  Reflect.set(
    prototype,
    "spawn",
    /** @this {unknown} */ function (/** @type {{ args: string[], envPairs: string[] }} */ options) {
      const file = require("node:path").resolve(options.args[options.args.length - 1] || "");
      const isTestFile = options.envPairs.includes("NODE_TEST_CONTEXT=child-v8");
      return spawn.call(
        this,
        !isTestFile || isWanted(file) ? options : { ...options, file: "/bin/sh", args: ["sh", "-c", ":"] },
      );
    },
  );
}

/** Each event follows a header of two bytes, and its length in four. */
function eventIn(/** @type {unknown} */ chunk) {
  if (!Buffer.isBuffer(chunk) || chunk[0] !== 0xff) return undefined;
  try {
    return require("node:v8").deserialize(chunk.subarray(6));
  } catch {
    return undefined;
  }
}

/** Node serializes an error by itself. Its message is among the bytes. */
function messageOf(/** @type {unknown} */ error) {
  const bytes = error instanceof Uint8Array ? Buffer.from(error).toString() : String(error);
  return (/(?:\w*Error)\b[^\n]*\n(?:(?! {4}at )[^\n]*\n){0,20}/.exec(bytes) || [""])[0];
}

exports.attach = (/** @type {import("./node.cjs").Hook} */ hook) => {
  if (!isChild) return skipUnwanted(hook);
  const file = process.argv[1] || "";
  if (!hook.isWanted(file)) process.exit(0);
  hook.leaveChildrenAlone();

  /** @type {string[]} */
  const names = [];
  let hasTests = false;
  let crash = "";
  const { write } = process.stdout;
  process.stdout.write = function (/** @type {[string]} */ ...args) {
    const { type, data } = eventIn(args[0]) || {};
    if (type === "test:start") names.splice(data.nesting, names.length, data.name);
    if ((type === "test:pass" || type === "test:fail") && data.details.type !== "suite") {
      hasTests = true;
      const status = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
      const message = status === "failed" ? messageOf(data.details.error) : undefined;
      hook.write({ file, path: [...names.slice(0, data.nesting), data.name], status, message });
    }
    return write.apply(this, args);
  };

  process.on("uncaughtExceptionMonitor", (error) => {
    crash = String(error);
  });
  // A file that declares no test is one itself, or else a helper in a folder of tests.
  const isPart = !/test|spec/i.test(file.replace(/.*\//, ""));
  process.on("exit", (code) => {
    if (!hasTests && code === 0) hook.write({ path: [file], status: "passed", isPart });
    if (!hasTests && code !== 0) hook.write({ file, path: [], status: "failed", message: crash });
  });
};
