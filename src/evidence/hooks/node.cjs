// `NODE_OPTIONS` loads this into every Node process of a command that may be the tests. It acts only in a test runner's.
// Like the other hooks, it must load on a Node as old as 14.18.

const { appendFileSync } = require("node:fs");

const { FAMILIARD_REPORTS: folder, FAMILIARD_TEST_FILES: files } = process.env;

/**
 * @typedef {{ file?: string, path: string[], status: "passed" | "failed" | "skipped", message?: string, isPart?: boolean }} Entry
 * @typedef {{ folder: string, id: string, only: string[], isWanted(file: string): boolean, write(entry?: Entry): void,
 *   leaveChildrenAlone(): void }} Hook
 */

/** @returns {Hook} */
function openHook(/** @type {string} */ folder) {
  const id = `${process.pid}-${Date.now()}`;
  const only = files ? files.split("\n") : [];
  return {
    folder,
    id,
    only,
    leaveChildrenAlone,
    isWanted: (file) => only.length === 0 || only.some((each) => file.endsWith(each)),
    write: (entry) => appendFileSync(`${folder}/hook-${id}.jsonl`, entry ? `${JSON.stringify(entry)}\n` : ""),
  };
}

/** What a runner's tests start is a part of those tests, even if it is another runner. */
function leaveChildrenAlone() {
  delete process.env.FAMILIARD_REPORTS;
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "")
    .split(`--require ${JSON.stringify(__filename)}`)
    .join("")
    .trim();
}

if (folder) {
  const runner = [require("./node-test.cjs"), require("./jest.cjs"), require("./mocha.cjs")].find((each) =>
    each.isThisProcess(),
  );
  if (runner) runner.attach(openHook(folder));
}
