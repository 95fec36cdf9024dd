// Gets one command's test results out of its output and the files that it wrote. The code under test wrote those, so they are
// read with limits, and whatever is broken makes the results unknown.

import { readFileSync } from "node:fs";
import { countTests, type Test, type TestReport } from "../run/evidence.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { formatNumber, withoutTerminalCodes } from "../text/plain.ts";
import type { OnTest, Runner, Setting } from "./runners/runner.ts";
import { RUNNERS } from "./runners/runners.ts";

export const REPORT_LIMITS = { tests: 500_000, megabytes: 64 };
const LINE_LENGTH = 1000;
const NAME_LENGTH = 400;
const MESSAGE_LENGTH = 1000;

const HOOKS = ["node.cjs", "node-test.cjs", "jest.cjs", "mocha.cjs", "sitecustomize.py", "node.sh"].map(
  (name) =>
    [name.replace("node.sh", "bin/node"), readFileSync(new URL(`./hooks/${name}`, import.meta.url))] as const,
);

/** Puts the hooks in a sandbox. Returns the folder for reports, and the variables that make runners write there. */
export async function askForReports(sandbox: Sandbox, only?: Test[]) {
  await Promise.all(
    HOOKS.map(([name, bytes]) => sandbox.write("tools", `hooks/${name}`, { bytes, isExecutable: true })),
  );
  const { tools, home } = sandbox.inside;
  const setting: Setting = { hooks: `${tools}/hooks`, reports: `${home}/.test-reports`, only };
  const variables: Record<string, string> = Object.assign(
    {},
    ...RUNNERS.map((runner) => runner.variables?.(setting)),
  );
  return { folder: setting.reports, variables };
}

export class ReportReader {
  readonly #workspace: string;
  readonly #found = new Map<Runner, Test[]>();
  readonly #lineReaders = RUNNERS.flatMap((runner) => runner.output?.(this.#collectorFor(runner)) ?? []);
  #line = "";
  #file = "";
  #room = { tests: REPORT_LIMITS.tests, characters: REPORT_LIMITS.megabytes * 1024 * 1024 };
  #problem?: string;

  /** Names lose `workspace` from their paths, since that differs between sandboxes on some backends. */
  constructor(workspace: string) {
    this.#workspace = `${workspace}/`;
  }

  addOutput(text: string): void {
    for (const [index, piece] of text.split("\n").entries()) {
      if (index > 0) this.#endLine();
      if (this.#line.length < LINE_LENGTH) this.#line += piece;
    }
  }

  /** A file comes in pieces, and its `path` with the last. */
  addFile(text: string, path?: string): void {
    this.#room.characters -= text.length;
    if (this.#room.characters < 0) this.#problem ??= `they are larger than ${REPORT_LIMITS.megabytes} MB`;
    this.#file = this.#problem ? "" : this.#file + text;
    if (path === undefined || this.#problem) return;

    const runner = RUNNERS.find(({ files }) => files?.pattern.test(path));
    try {
      runner?.files?.read(this.#file, this.#collectorFor(runner));
    } catch {
      this.#problem = "one is cut short, or is not in its format";
    }
    this.#file = "";
  }

  /** Nothing if no runner was recognised. */
  end(hasPassed: boolean): TestReport | undefined {
    this.#endLine(true);
    if (this.#problem) return { ...countTests([]), tests: [], problem: this.#problem };
    if (this.#found.size === 0) return undefined;
    const of = (isGeneric?: true) =>
      [...this.#found].flatMap(([runner, tests]) => (runner.isGeneric === isGeneric ? tests : []));
    const specific = of();
    // A name that comes twice was tried again, or is shared. Either way the exit code knows which result counts.
    const tests = [
      ...byName(specific.length > 0 ? specific : of(true), hasPassed ? "passed" : "failed").values(),
    ];
    return { ...countTests(tests), tests };
  }

  #endLine(isLast = false): void {
    const line = withoutTerminalCodes(this.#line.slice(0, LINE_LENGTH)).trimEnd();
    this.#line = "";
    // A reader may keep tests until it sees their end, so lines count towards the limit too.
    if (/ok |--- /.test(line)) this.#spend(1 / 4);
    if (!this.#problem) for (const read of this.#lineReaders) read(line, isLast);
  }

  #collectorFor(runner: Runner): OnTest {
    return (test) => {
      const tests = this.#found.get(runner) ?? [];
      this.#found.set(runner, tests);
      if (!test || !this.#spend(1)) return;
      const clean = (text: string) =>
        text
          .replaceAll(this.#workspace, "")
          .slice(0, NAME_LENGTH)
          .replace(/\p{Cc}/gu, " ");
      const { name, title, file, status, message, standsFor } = test;
      tests.push({
        ...{ name: clean(name), title: clean(title), status },
        ...(file && { file: clean(file) }),
        ...(message &&
          status === "failed" && { message: withoutTerminalCodes(message.slice(0, MESSAGE_LENGTH)).trim() }),
        ...(standsFor && { standsFor }),
      });
    };
  }

  #spend(tests: number): boolean {
    this.#room.tests -= tests;
    if (this.#room.tests < 0)
      this.#problem ??= `they have more than ${formatNumber(REPORT_LIMITS.tests)} tests`;
    return !this.#problem;
  }
}

/** Of two results for one name, one that `wins` is kept, and otherwise one that ran. */
export function byName(tests: Iterable<Test>, wins: Test["status"] = "failed"): Map<string, Test> {
  const merged = new Map<string, Test>();
  for (const test of tests) {
    const { status = "skipped" } = merged.get(test.name) ?? {};
    if (status === "skipped" || (status !== wins && test.status === wins)) merged.set(test.name, test);
  }
  return merged;
}
