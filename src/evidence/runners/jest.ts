// Jest and Vitest write the same JSON. `hooks/jest.cjs` asks them for it.

import { z } from "zod";
import { numberingRepeats, type Runner } from "./runner.ts";

const assertion = z.object({
  ancestorTitles: z.array(z.string()),
  title: z.string(),
  status: z.string(),
  failureMessages: z.array(z.string()).nullish(),
});

const report = z.object({
  testResults: z.array(
    z.object({
      name: z.string(),
      status: z.string(),
      message: z.string().nullish(),
      assertionResults: z.array(assertion),
    }),
  ),
});

export const jest: Runner = {
  files: {
    pattern: /(^|\/)jest-[\w-]+\.json$/,
    read(text, onEach) {
      const onTest = numberingRepeats(onEach);
      onTest();
      for (const { name: file, status, message, assertionResults } of report.parse(JSON.parse(text))
        .testResults) {
        if (status === "failed" && assertionResults.length === 0)
          onTest({ name: file, title: file, file, status, message: message ?? "", standsFor: "unloaded" });
        for (const { ancestorTitles, title, status, failureMessages } of assertionResults)
          onTest({
            name: [file, ...ancestorTitles.filter(Boolean), title].join(" > "),
            ...{ title, file, message: failureMessages?.[0] },
            status: status === "passed" || status === "failed" ? status : "skipped",
          });
      }
    },
  },
};
