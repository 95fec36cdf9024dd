import type { Runner } from "./runner.ts";

const RESULT = /^ *\d+\/\d+ Test +#\d+: (.+?) \.* *(?: {3}|\*{3})([A-Z].*?) +[\d.]+ sec$/;

export const ctest: Runner = {
  variables: () => ({ CTEST_OUTPUT_ON_FAILURE: "1" }),
  output: (onTest) => (line) => {
    if (line === "No tests were found!!!") onTest();
    const [, name, result = ""] = RESULT.exec(line) ?? [];
    if (!name) return;
    const status = result === "Passed" ? "passed" : /Skipped|Disabled/.test(result) ? "skipped" : "failed";
    onTest({ name, title: name.replace(/.*\./, ""), status });
  },
};
