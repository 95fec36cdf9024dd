import { expect } from "vitest";

/** Checks the output and exit code of `familiard demo`. */
export function expectEveryScene({ all, exitCode }) {
  expect(all).toMatch(
    /"trigger": "issue_assigned"[\s\S]*\+export function greet\(name = "world"\)[\s\S]*Closes #1/,
  );
  expect(all).toMatch(/"trigger": "pr_review_comment"[\s\S]*reply +Done\..*`Hello, Ada!`/);
  expect(all).toMatch(/"trigger": "issue_mention"[\s\S]*It returns `Hello, !`/);
  expect(all).toMatch(
    /waiting for approval[\s\S]*From my memory: Trim[\s\S]*Forgot[\s\S]*nothing about that/,
  );
  expect(exitCode).toBe(0);
}
