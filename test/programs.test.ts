import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { git } from "../src/git/git.ts";
import { runProgram } from "../src/host/programs.ts";
import { testFolder } from "./support/folders.ts";

test.each([
  ["a string", "cat", { input: "in" }, { failed: false, stdout: "in" }],
  ["a stream", "cat", { input: Readable.from(["i", "n"]) }, { failed: false, stdout: "in" }],
  ["no input", "cat", {}, { failed: false, stdout: "" }],
  ["input that it does not read", "true", { input: "x".repeat(1e6) }, { failed: false }],
  ["an exit code", "echo no >&2; exit 3", {}, { failed: true, stderr: "no" }],
  [
    "a missing folder",
    "true",
    { cwd: "/no/such" },
    { failed: true, stderr: expect.stringContaining("ENOENT") },
  ],
  ["too much output", "exec yes", { maxBytes: 4 }, { failed: true, isTruncated: true, stdout: "y\ny\n" }],
  ["a time limit", "exec sleep 600", { timeoutMs: 1 }, { failed: true, isTruncated: false }],
  ["an aborted signal", "exec sleep 600", { signal: AbortSignal.abort() }, { failed: true }],
])("a program with %s", async (_, script, options, expected) => {
  const result = await runProgram("/bin/sh", ["-c", script], options);
  expect({ ...result, stdout: result.stdout.toString() }).toMatchObject(expected);
});

test("git's maxOutput counts characters, not bytes", async () => {
  const options = { cwd: await testFolder(), input: "語".repeat(1000), maxOutput: 10 };
  expect(await git(["stripspace"], options)).toBe("語".repeat(10));
});
