// JUnit XML, which Maven and Gradle write by themselves, and most other runners can.

import { Parser } from "htmlparser2";
import type { Test } from "../../run/evidence.ts";
import type { OnTest, Runner } from "./runner.ts";

const MAX_DEPTH = 100;
const MESSAGE_LENGTH = 2000;

export type TestCase = Pick<Test, "status" | "message"> & { name: string; classname: string; file?: string };

export function readTestCases(xml: string, onCase: (testCase: TestCase) => void): void {
  let current: TestCase | undefined;
  let isInFailure = false;
  let depth = 0;
  let isAtEnd = false;
  const parser = new Parser(
    {
      onopentag(tag, { name = "", classname = "", file, message = "" }) {
        depth += 1;
        if (depth > MAX_DEPTH) throw new Error(`it is nested more than ${MAX_DEPTH} deep`);
        if (tag === "testcase") current = { name, classname, file, status: "passed" };
        isInFailure = tag === "failure" || tag === "error";
        if (current && isInFailure) Object.assign(current, { status: "failed", message: `${message}\n` });
        if (current?.status === "passed" && tag === "skipped") current.status = "skipped";
      },
      ontext(text) {
        if (isInFailure && current?.message && current.message.length < MESSAGE_LENGTH)
          current.message += text;
      },
      onclosetag(tag) {
        // The parser closes whatever is still open when its input ends.
        if (isAtEnd) throw new Error("it ends too early");
        depth -= 1;
        isInFailure = false;
        if (tag === "testcase" && current) onCase(current);
      },
    },
    { xmlMode: true },
  );
  parser.write(xml);
  isAtEnd = true;
  parser.end();
}

function read(xml: string, onTest: OnTest): void {
  onTest();
  readTestCases(xml, ({ name, classname, file, ...result }) => {
    // On the JVM, a class's name gives its file's, but for the extension.
    const ofClass = /^([a-z_]\w*\.)*[A-Z]\w*(?=$|\$)/.exec(classname)?.[0].replaceAll(".", "/");
    const whole = classname && classname !== name ? `${classname} > ${name}` : name;
    onTest({ ...result, name: whole, title: name, file: file ?? ofClass });
  });
}

export const junit: Runner = { files: { pattern: /\.xml$/, read }, isGeneric: true };
