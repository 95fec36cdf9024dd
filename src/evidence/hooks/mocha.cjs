// Has Mocha 8 or later load this file as a plugin, whose root hooks see every test.

/**
 * @typedef {{ file?: string, state?: string, err?: Error, isPending(): boolean, titlePath(): string[] }} MochaTest
 * @typedef {{ suites: Suite[], tests: MochaTest[], file?: string, eachTest(visit: (test: MochaTest) => void): void }} Suite
 * @typedef {{ test: { parent: Suite } }} Context
 */

/** @type {import("./node.cjs").Hook | undefined} */
let attached;

// `bin/mocha.js` may start `cli.js` as a process of its own, and that may start workers. They pass our argument on.
exports.isThisProcess = () =>
  /\/(_mocha|mocha(\.[cm]?js)?|mocha\/lib\/(cli|nodejs)(\/[\w.]+)?)$/.test(process.argv[1] || "");

exports.attach = (/** @type {import("./node.cjs").Hook} */ hook) => {
  attached = hook;
  if (!process.argv.includes(__filename)) process.argv.splice(2, 0, "--require", __filename);
};

exports.mochaHooks = {
  /** @this {Context} */
  beforeAll() {
    if (attached) attached.leaveChildrenAlone();
    const root = this.test.parent;
    const isWanted = (/** @type {{ file?: string }} */ { file }) =>
      !file || !attached || attached.isWanted(file);
    root.suites = root.suites.filter(isWanted);
    root.tests = root.tests.filter(isWanted);
  },

  /** @this {Context} */
  afterAll() {
    if (!attached) return;
    const { write } = attached;
    write();
    this.test.parent.eachTest((test) => {
      // A test that was filtered out, or whose hook failed, has no state.
      const status = test.isPending() ? "skipped" : test.state;
      if (status === "passed" || status === "failed" || status === "skipped")
        write({ file: test.file, path: test.titlePath(), status, message: test.err && String(test.err) });
    });
  },
};
