import { z } from "zod";
import type { Test } from "../../run/evidence.ts";
import { parseJson } from "../../text/json.ts";
import { type OnTest, type Runner, selectionOf } from "./runner.ts";

const STATUSES: Record<string, Test["status"]> = { PASS: "passed", FAIL: "failed", SKIP: "skipped" };

const jsonEvent = z.object({ Package: z.string(), Output: z.string() });

export const go: Runner = {
  variables({ reports, only }) {
    const names = selectionOf(only, ({ name }) => /^\S+ ((?:Test|Example|Fuzz)[^\s/]*)/.exec(name)?.[1]);
    return {
      // Unlike `-v`, `-test.v` means nothing to the other commands. A cached result would be no repeat.
      GOFLAGS: `{} -test.v -count=1${names ? ` -run=^(${names.join("|")})$` : ""}`,
      GOTESTSUM_JSONFILE: `${reports}/go.jsonl`,
    };
  },
  output: readOutput,
  files: {
    pattern: /(^|\/)go\.jsonl$/,
    read: (text, onTest) => text.split("\n").forEach(readOutput(onTest)),
  },
};

/** A package is named only after its tests. With `-json`, the lines of several packages are mixed. */
function readOutput(onTest: OnTest): (line: string) => void {
  const waiting = new Map<string, Pick<Test, "name" | "status">[]>();
  return (whole) => {
    const event = whole.startsWith('{"Time"') ? jsonEvent.safeParse(parseJson(whole)).data : undefined;
    const { Package: source = "", Output: line = whole } = event ?? {};
    const tests = waiting.get(source) ?? [];
    waiting.set(source, tests);

    // What a test prints may lack a final newline.
    const [, result = "", name] = /--- (PASS|FAIL|SKIP): (\S+) \(\d/.exec(line) ?? [];
    const status = STATUSES[result];
    if (name && status) tests.push({ name, status });

    const [, word, path] = /^(ok {2}|FAIL|\? {3})\t(\S+)/.exec(line) ?? [];
    if (!path) return;
    if (/\[no test(s to run| files)\]/.test(line)) onTest();
    if (word === "FAIL" && / \[(build|setup) failed\]/.test(line))
      onTest({ name: path, title: path, status: "failed", standsFor: "unloaded" });
    for (const test of tests.splice(0))
      onTest({ ...test, name: `${path} ${test.name}`, title: test.name.replace(/.*\//, "") });
  };
}
