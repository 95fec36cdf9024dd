// `cargo test` and nextest print each test. No variable chooses among them.

import type { Test } from "../../run/evidence.ts";
import type { Runner } from "./runner.ts";

const STATUSES: Record<string, Test["status"]> = {
  ...{ ok: "passed", FAILED: "failed", ignored: "skipped" },
  ...{ PASS: "passed", FAIL: "failed", SKIP: "skipped" },
};

export const cargo: Runner = {
  output(onTest) {
    let target = "";
    let isEmptySoFar = true;
    const add = (binary: string, path: string, result: string) => {
      // A documentation test's name has its line, which any edit above it changes.
      const own = path.replace(/ \(line \d+\)| - should panic$/g, "");
      const status = STATUSES[result] ?? "failed";
      onTest({ name: `${binary} ${own}`.trim(), title: own.replace(/.*::/, ""), status });
    };

    return (line) => {
      target =
        /^ +Running .*\/deps\/(\w+)-[\da-f]{16}\b/.exec(line)?.[1] ??
        /^ +(Doc-tests \S+)$/.exec(line)?.[1] ??
        target;
      const [, path, result] = /^test (.+?) \.\.\. (ok|FAILED|ignored)\b/.exec(line) ?? [];
      if (path && result) add(target, path, result);
      const [, word, binary = "", name] =
        /^ +(PASS|FAIL|SKIP) \[[ \d.s]+\] (?:\([ \d/]+\) )?(\S+) (\S+)$/.exec(line) ?? [];
      if (word && name) add(binary, name, word);

      // With `--quiet` no test is named, so the command counts as one, unless none of its binaries has any.
      if (/^running [1-9]\d* tests?$/.test(line)) isEmptySoFar = false;
      if (line === "running 0 tests" && isEmptySoFar && target) onTest();
    };
  },
};
