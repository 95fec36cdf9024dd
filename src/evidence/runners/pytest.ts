// `hooks/sitecustomize.py` gives each start of pytest a report of its own, and gets these variables through tox.

import { posix } from "node:path";
import type { Test } from "../../run/evidence.ts";
import { shellWords } from "../../text/plain.ts";
import { readTestCases, type TestCase } from "./junit.ts";
import { type Runner, selectionOf } from "./runner.ts";

export const pytest: Runner = {
  variables({ reports, only }) {
    const modules = selectionOf(only, ({ file = "" }) => /^[\w.-]+\.py$/.exec(posix.basename(file))?.[0]);
    const options = [
      `--junitxml=${reports}/pytest-$FAMILIARD_PID.xml`,
      // The older format has each test's file.
      "--override-ini=junit_family=xunit1",
      "--continue-on-collection-errors",
      ...(modules ? ["-k", modules.join(" or ")] : []),
    ];
    return { PYTEST_ADDOPTS: `{} ${shellWords(options)}`, FAMILIARD_PYTEST_ADDOPTS: shellWords(options) };
  },

  files: {
    pattern: /(^|\/)pytest-(\d+|\$FAMILIARD_PID)\.xml$/,
    read(xml, onTest) {
      onTest();
      // An interrupted run leaves a case with no name.
      readTestCases(xml, (testCase) => testCase.name && onTest(testOf(testCase)));
    },
  },

  // tox and nox succeed when they cannot make an environment.
  output: (onTest) => (line) => {
    if (/^ {2}\S+: SKIP\b|^nox > Session \S+ (was )?skipped/.test(line)) onTest();
  },
};

/** Rebuilds pytest's own id. `file` is where a test is defined, which for an inherited one is not where it was found. */
function testOf({ name, classname, file = "", ...result }: TestCase): Test {
  if (!classname) {
    const standsFor = result.status === "failed" ? "unloaded" : undefined;
    return { ...result, name: file || name, title: name, file, standsFor };
  }
  const dotted = file.replace(/\.py$/, "").replaceAll("/", ".");
  const isOwnFile = classname === dotted || classname.startsWith(`${dotted}.`);
  const module = isOwnFile ? dotted : classname.replace(/\.[A-Z].*/, "");
  const path = isOwnFile ? file : `${module.replaceAll(".", "/")}.py`;
  const classes = classname.slice(module.length).split(".").filter(Boolean);
  return { ...result, name: [path, ...classes, name].join("::"), title: name, file: path };
}
