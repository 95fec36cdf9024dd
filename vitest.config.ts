import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

/** Names what this machine could not run, which a count alone would hide. */
const listSkipped = {
  onTestRunEnd(modules) {
    const skipped = modules.flatMap((module) => [...module.children.allTests("skipped")]);
    for (const test of skipped) {
      const { note } = test.result();
      if (note) console.log(`Skipped (${note}): ${test.fullName}`);
    }
  },
};

export default defineConfig({
  // Node 20 has no `using`.
  oxc: { target: "node20" },
  test: {
    include: ["test/*.test.ts"],
    globalSetup: ["test/support/probe-sandbox.ts", "test/support/describe-api.ts"],
    setupFiles: "test/support/loopback-only.ts",
    reporters: [listSkipped, "default"],
    // Tests spend much of their time waiting for other processes.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
    // Loading the source anew for each file would add more than a minute.
    isolate: false,
    testTimeout: 90_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 60_000, interval: 25 } },
  },
});
