// The Test Anything Protocol, in a command's output or in a file.

import type { Test } from "../../run/evidence.ts";
import type { OnTest, Runner } from "./runner.ts";

const TEST_POINT = /^ *(not )?ok (\d+)\b[ -]*(.*)$/;
const DIRECTIVE = /(?:^| )# *(skip|todo|time=)/i;

const CUT_SHORT: Test = { name: "the rest of the TAP plan", title: "TAP plan", status: "failed" };

/** Other programs print "ok 1" too, so tests count only once a version or a plan has been seen. */
function readLines(onTest: OnTest): (line: string, isLast: boolean) => void {
  const waiting: Test[] = [];
  let isTap = false;
  let stillDue = 0;
  return (line, isLast) => {
    stillDue += Number(/^1\.\.(\d+)/.exec(line)?.[1] ?? 0) - Number(/^(not )?ok\b/.test(line));
    if (/^(TAP version \d+|1\.\.\d+( #.*)?)$/.test(line)) {
      isTap = true;
      onTest();
    }
    const [, not, number, rest = ""] = TEST_POINT.exec(line) ?? [];
    const directive = DIRECTIVE.exec(rest);
    const name = rest.slice(0, directive?.index).trim() || `test ${number}`;
    const isSkipped = directive && directive[1] !== "time=";
    if (number)
      waiting.push({ name, title: name, status: isSkipped ? "skipped" : not ? "failed" : "passed" });
    if (line.startsWith("Bail out!") || (isLast && stillDue > 0)) waiting.push(CUT_SHORT);
    if (isTap) for (const test of waiting.splice(0)) onTest(test);
  };
}

export const tap: Runner = {
  output: readLines,
  files: {
    pattern: /\.tap$/,
    read(text, onTest) {
      const read = readLines(onTest);
      for (const line of text.split(/\r?\n/)) read(line, false);
      read("", true);
    },
  },
  isGeneric: true,
};
