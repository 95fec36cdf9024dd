// unittest, Django, node:test and Mocha have no variable that asks for a report. The scripts in `hooks/` are loaded into
// each Python and Node process, and write one line of JSON for each test.

import { z } from "zod";
import { numberingRepeats, type Runner, selectionOf } from "./runner.ts";

const entry = z.object({
  file: z.string().optional(),
  /** The names of its suites, and then its own. Empty for a file that did not load. */
  path: z.array(z.string()),
  status: z.enum(["passed", "failed", "skipped"]),
  message: z.string().optional(),
  isPart: z.boolean().optional(),
});

export const hooked: Runner = {
  variables: ({ hooks, reports, only }) => ({
    FAMILIARD_REPORTS: reports,
    FAMILIARD_TEST_FILES: selectionOf(only, ({ file }) => file)?.join("\n") ?? "",
    PYTHONPATH: `${hooks}:{}`,
    NODE_OPTIONS: `{} --require ${JSON.stringify(`${hooks}/node.cjs`)}`,
    PATH: `${hooks}/bin:{}`,
  }),

  files: {
    pattern: /(^|\/)hook-[\w-]+\.jsonl$/,
    read(text, onEach) {
      const onTest = numberingRepeats(onEach);
      onTest();
      for (const line of text.split("\n").filter(Boolean)) {
        const { file, path, isPart, ...result } = entry.parse(JSON.parse(line));
        const name = [file ?? [], ...path].flat().join(" > ");
        const standsFor = path.length === 0 ? "unloaded" : isPart ? "part" : undefined;
        onTest({ ...result, name, file, title: path.at(-1) ?? name, standsFor });
      }
    },
  },

  // node:test starts no process when it finds no file.
  output: (onTest) => (line) => {
    if (/^(#|ℹ) tests 0$/.test(line)) onTest();
  },
};
