import { junit } from "./junit.ts";
import { type Runner, selectionOf } from "./runner.ts";

export const maven: Runner = {
  variables({ only }): Record<string, string> {
    const classes = selectionOf(only, ({ file = "" }) => /(?:^|\/)([A-Z]\w*)(\.\w+)?$/.exec(file)?.[1]);
    if (!classes) return {};
    // A module that has none of them must not fail. `$*` takes in nested classes.
    const patterns = classes.map((name) => `${name},${name}$*`).join(",");
    return {
      MAVEN_OPTS: `{} -Dtest=${patterns} -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false`,
    };
  },
  files: junit.files && { ...junit.files, pattern: /(^|\/)TEST-[^/]*\.xml$/ },
  output: (onTest) => (line) => {
    if (/^\[INFO\] (No tests to run|Tests are skipped)\.$/.test(line)) onTest();
  },
};
