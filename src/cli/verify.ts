// `familiard verify`: the evidence for a local branch. It needs no configuration, model or key.

import { usesAuto } from "../config/policy.ts";
import { readTokens } from "../config/secrets.ts";
import { chooseBase, copyRepository } from "../git/local-repository.ts";
import { messageOf } from "../host/errors.ts";
import { NO_EVIDENCE } from "../run/evidence.ts";
import { hasPassed, type Outcome, resultsOf } from "../run/outcome.ts";
import type { Host } from "../runner/host.ts";
import type { Job } from "../runner/job.ts";
import { runJob, runSetup } from "../runner/run-job.ts";
import { withoutTerminalCodes } from "../text/plain.ts";
import { redactData } from "../text/redactor.ts";
import { type LocalContext, type LocalOptions, openLocalContext } from "./local-context.ts";
import { describeOutcome, describePictureFiles } from "./outcome-text.ts";
import { print, terminalSafe } from "./output.ts";
import { describePlan } from "./plan-text.ts";
import { checkJob, grantsOf } from "./terminal-job.ts";

type Options = Pick<LocalOptions, "config" | "repo" | "json"> & { base?: string; verbose?: boolean };

const EXIT = { passed: 0, failed: 1, notVerified: 2 };
const OUTPUT_LINES = 40;

export async function verify(options: Options): Promise<void> {
  process.exitCode = await check(options).catch((error) => {
    console.error(terminalSafe(`Not verified. ${messageOf(error)}`));
    return EXIT.notVerified;
  });
}

async function check(options: Options): Promise<number> {
  await using local = await openLocalContext({ ...options, setupOnly: true });
  const repository = await copyRepository(options.repo ?? ".", local.folder);
  const base = await chooseBase(repository, options.base);
  if (repository.hasUncommitted)
    console.error("This checks HEAD, and does not see your uncommitted changes.");
  const { job, host: loud } = await checkJob(base, repository, local);
  const { missing } = readTokens(
    local.tokens,
    grantsOf(job, local).granted.filter(({ token_env }) =>
      job.registries.some((entry) => entry.token_env === token_env),
    ),
  );
  if (missing.length > 0) throw new Error(missing.join("\n"));

  const isProgress = (text: string) => text.startsWith("[running for ");
  const host: Host = {
    ...loud,
    emit: (event) =>
      (options.verbose || event.type === "stage" || isProgress(event.text)) && loud.emit(event),
  };
  if (base === repository.head && usesAuto(job.policy)) return await showBaseline(job, host, local, options);

  console.error(`Comparing ${repository.head.slice(0, 7)} with ${base.slice(0, 7)}.`);
  const outcome = redactData((await runJob(job, host, local.signal)).outcome, local.redact);
  const { evidence = NO_EVIDENCE, proof = null, verification } = outcome;
  print(options, { ...outcome, base, evidence, proof }, () =>
    [...failingOutputOf(outcome), ...describeOutcome(outcome), describePictureFiles(outcome)]
      .filter(Boolean)
      .join("\n\n"),
  );
  return verification?.kind === "passed" || verification?.kind === "failed"
    ? EXIT[verification.kind]
    : EXIT.notVerified;
}

async function showBaseline(job: Job, host: Host, local: LocalContext, options: Options): Promise<number> {
  const { outcome, report: plan } = redactData(await runSetup(job, host, local.signal), local.redact);
  const sum = (status: keyof typeof NO_EVIDENCE.tests) =>
    plan?.jobs.reduce((all, { tests }) => all + (tests?.[status] ?? 0), 0) ?? 0;
  const tests = { passed: sum("passed"), failed: sum("failed"), skipped: sum("skipped") };
  const evidence = { ...NO_EVIDENCE, tests, not_run: plan?.notRun ?? [] };
  const advice =
    "HEAD is the base, so there is no change to check. Commit one on a branch, or name an older base, as in --base HEAD~1.";
  print(options, { ...outcome, base: job.commits.start, plan, evidence, proof: null }, () =>
    [plan && describePlan(plan), ...describeOutcome(outcome), advice].filter(Boolean).join("\n\n"),
  );
  return outcome.status === "done" ? EXIT.passed : EXIT.notVerified;
}

function failingOutputOf({ verification }: Outcome): string[] {
  const failures = resultsOf(verification).filter((result) => !hasPassed(result));
  return failures.map(({ output }) =>
    withoutTerminalCodes(output).trim().split("\n").slice(-OUTPUT_LINES).join("\n"),
  );
}
