// The Test Anything Protocol, in a command's output or in a file.

import type { Test } from "../../run/evidence.ts";
import type { OnTest, Runner } from "./runner.ts";

const TEST_POINT = /^ *(not )?ok (\d+)\b[ -]*(.*)$/;
const DIRECTIVE = /(?:^| )# *(skip|todo|time=)/i;

/** Other programs print "ok 1" too, so tests count only once a version or a plan has been seen. */
function readLines(onTest: OnTest): (line: string) => void {
  const waiting: Test[] = [];
  let isTap = false;
  return (line) => {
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
    if (isTap) for (const test of waiting.splice(0)) onTest(test);
  };
}

export const tap: Runner = {
  output: readLines,
  files: { pattern: /\.tap$/, read: (text, onTest) => text.split(/\r?\n/).forEach(readLines(onTest)) },
  isGeneric: true,
};
