import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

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

/** Without timings from an earlier run, Vitest starts with the largest files. These are small, and would end last by minutes. */
class LongestFirst extends BaseSequencer {
  async sort(files) {
    const isLong = ({ moduleId, project }) =>
      project.name.startsWith("slow") && /(toolchains|conformance|test-runners|image)\.test/.test(moduleId);
    const sorted = await super.sort(files);
    return [...sorted.filter(isLong), ...sorted.filter((file) => !isLong(file))];
  }
}

/** These run in both suites: on bubblewrap and stand-ins in the fast one, on Podman and real harnesses in the slow one. */
const IN_BOTH = ["sandbox", "containment", "packages", "conformance", "harness-skills", "blobs"].map(
  (name) => `test/${name}.test.ts`,
);

/**
 * These compute and start no process, so they get workers of their own, with the optimizing compiler. The fuzzer
 * also replaces built-in methods, after which V8 stays slow for any test in the same worker.
 */
const COMPUTING = ["test/text*.test.ts", "test/{guard-properties,policy-rules}.test.ts"];

/** These install packages, so they need this machine's private CA, if it has one. It slows down every start of Node. */
const DOWNLOADING = ["test/slow/{toolchains,test-runners,conda,private-registry,image}.test.ts"];

const suite = (name, options) => ({
  // Node 20 has no `using`.
  oxc: { target: "node20" },
  // A harness in `test/node_modules` brings an old release of this.
  resolve: { dedupe: ["which"] },
  test: {
    name,
    provide: { suite: name },
    setupFiles: "test/support/loopback-only.ts",
    // Loading the source anew for each file would add more than a minute.
    isolate: false,
    // The optimizing compiler costs more here than it saves, and its memory is copied for each process that a test starts.
    execArgv: ["--no-opt"],
    env: { NODE_EXTRA_CA_CERTS: "" },
    testTimeout: name === "slow" ? 180_000 : 90_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 60_000, interval: 50 } },
    ...options,
  },
});

export default defineConfig({
  test: {
    projects: [
      suite("fast", { include: ["test/*.test.ts"], exclude: COMPUTING }),
      suite("fast", { name: "fast-computing", include: COMPUTING, execArgv: [] }),
      suite("slow", {
        include: ["test/slow/*.test.ts", ...IN_BOTH],
        exclude: DOWNLOADING,
        globalSetup: "test/support/containers.ts",
      }),
      suite("slow", { name: "slow-downloading", include: DOWNLOADING, env: {} }),
    ],
    globalSetup: ["test/support/probe-sandbox.ts", "test/support/describe-api.ts"],
    sequence: { sequencer: LongestFirst },
    reporters: [listSkipped, "default"],
    // Tests spend much of their time waiting for other processes.
    maxWorkers: Math.min(availableParallelism() + 1, 8),
  },
  oxc: { target: "node20" },
});
