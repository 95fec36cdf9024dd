import { expect } from "vitest";

/** Checks the output and exit code of `familiard demo`. */
export function expectEveryScene({ all, exitCode }) {
  expect(all).toMatch(
    /\+export function greet\(name = "world"\)[\s\S]*Closes #1[\s\S]*Proven:.*greets the world[\s\S]*Second opinion by Nova: 1 finding/,
  );
  expect(all).toMatch(/reply +Done\..*`Hello, Ada!`[\s\S]*It returns `Hello, !`/);
  expect(all).toMatch(
    /waiting for approval[\s\S]*From my memory: Trim[\s\S]*Forgot[\s\S]*nothing about that/,
  );
  expect(all).toMatch(/@cody verify[\s\S]*1 existing test was changed so that it passes/);
  expect(exitCode).toBe(0);
}
