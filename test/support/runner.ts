import { describeOutcome } from "../../src/cli/outcome-text.ts";
import { checkJob, terminalJob } from "../../src/cli/terminal-job.ts";
import { parseConfig } from "../../src/config/config.ts";
import { DEFAULT_TIMINGS } from "../../src/config/timings.ts";
import { ToolchainCache } from "../../src/environment/toolchains/cache.ts";
import { findTools } from "../../src/environment/tools.ts";
import { findHarness } from "../../src/harness/harness.ts";
import { runJob } from "../../src/runner/run-job.ts";
import { commit, commitOf } from "../../src/simulator/github/git-storage.ts";
import { testFolder, writeFiles } from "./folders.ts";
import { sharedBackend } from "./shared.ts";
import { setStage } from "./stage.ts";

/**
 * The stage with only the runner on it, as `familiard run` uses that: no queue, no thread and no publishing. It costs a
 * fifth of a whole run, and suits a test of what happens in the sandbox. The operator's policy is the one in `config`.
 */
export async function startRunner(options = {}) {
  const stage = await setStage(options);
  const config = parseConfig(JSON.stringify(stage.file), "familiard.yml");
  const [familiar] = config.familiars;
  const modelKeys = { MODEL_KEY: stage.variables.MODEL_KEY };
  const { gitDir, defaultBranch } = stage.repo;
  const checkpoints = [];
  const log = [];
  const toolchains = options.toolchains ?? (await testFolder());

  const repositoryAt = (head) => ({
    root: gitDir,
    source: gitDir,
    origin: "https://github.com/acme/app",
    head,
    branch: defaultBranch,
    branches: new Set(),
  });
  const localContext = async (signal) => ({
    config,
    familiar,
    signal,
    apiUrl: "https://api.github.com",
    toolchains: new ToolchainCache(toolchains, config.cache.toolchains_mb),
    tokens: options.tokens ?? {},
    folder: await testFolder(),
    redact: String,
    redactRequest: { markdown: String, code: String },
    startBackend: () => sharedBackend(config),
    findTools: () => findTools(config.tools, []),
    findHarness: (familiar) => findHarness(familiar, { ...config, modelKeys, secretPaths: [] }),
  });

  /**
   * Has the harness work on the default branch, or on the branch `on`. Its commits end up on the branch `work`. Returns the
   * outcome, with what a terminal would say of it as `told`. `checkpoints` are those that the last job saved.
   */
  async function solve({ on, task = "Fix the thing", signal = new AbortController().signal, saved } = {}) {
    const opened = await terminalJob(
      task,
      repositoryAt(await commitOf(stage.repo, "HEAD")),
      await localContext(signal),
    );
    if (on)
      Object.assign(opened.job.commits, {
        start: await commitOf(stage.repo, `refs/heads/${on}`),
        branch: on,
      });
    return run(opened, signal, saved);
  }

  /** Checks a commit of `files` on top of the default branch, with no harness. */
  async function check(files) {
    const { signal } = new AbortController();
    const ref = `refs/heads/${crypto.randomUUID()}`;
    await commit(stage.repo, ref, files);
    const [base, head] = [await commitOf(stage.repo, "HEAD"), await commitOf(stage.repo, ref)];
    return run(await checkJob(base, repositoryAt(head), await localContext(signal)), signal);
  }

  async function run({ job, host }, signal, saved) {
    checkpoints.length = 0;
    const { outcome, candidate } = await runJob(
      // A job is data, so nothing may be lost on the way through JSON.
      JSON.parse(JSON.stringify(job)),
      {
        ...host,
        saved,
        timings: { ...DEFAULT_TIMINGS, ...options.timings },
        emit: ({ text }) => log.push(text),
        save: async (checkpoint) => void checkpoints.push(checkpoint),
      },
      signal,
    );
    if (candidate) await stage.git("fetch", "--quiet", candidate.bundle, "+HEAD:refs/heads/work");
    return { ...outcome, told: describeOutcome(outcome).filter(Boolean).join("\n\n") };
  }

  /** Sets the repository's own policy, which a terminal reads from the working tree. */
  const setPolicy = (text) => writeFiles(gitDir, { ".github/familiars.yml": text });

  return { ...stage, solve, check, setPolicy, checkpoints, log };
}

/** The outcome of one run of a runner that has `options`. */
export async function solveWith(options) {
  return (await startRunner(options)).solve();
}
