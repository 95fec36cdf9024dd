// Takes a job through its steps. `nextStep` in `run/checkpoint.ts` decides which follows which.

import { usesAuto } from "../config/policy.ts";
import { DRIVERS } from "../harness/drivers.ts";
import type { Harness } from "../harness/harness.ts";
import { inSpan } from "../host/tracing.ts";
import { type Checkpoint, NO_CLAIMS, nextStep, type Step } from "../run/checkpoint.ts";
import { ConfigError, failureOf, PermanentError, RunFailed } from "../run/errors.ts";
import { afterFailure, type Failure, type Outcome } from "../run/outcome.ts";
import type { PlanReport } from "../run/plan-report.ts";
import { TASKS } from "../run/task.ts";
import { addressFindings, agent, HarnessCrashed, repair, restore } from "./agent.ts";
import { SetupFailed } from "./commands.ts";
import { escalate } from "./escalate.ts";
import { Verifier } from "./evidence/verifier.ts";
import { prove, verify } from "./evidence/verify.ts";
import type { Host } from "./host.ts";
import type { Job } from "./job.ts";
import { prepare } from "./prepare.ts";
import { type Attempt, type Clock, createGateway, openCheckout, type Prepared, startClock } from "./scope.ts";
import { askSecondOpinion, revert } from "./second-opinion.ts";
import { apply } from "./work.ts";

const STEPS: Record<
  Step,
  (attempt: Prepared, checkpoint: Checkpoint, verifier: Verifier) => Promise<Checkpoint>
> = {
  apply,
  verify,
  repair,
  restore,
  "second opinion": (attempt, checkpoint) => askSecondOpinion(attempt, checkpoint, runJob),
  "address findings": addressFindings,
  revert,
  prove,
};

/**
 * Goes on from the host's checkpoint, or else starts with the agent or, for a job without a task, with a check. Returns the last
 * checkpoint. A permanent failure of a solve is a result too: it annotates the work that was saved before it. When `signal` aborts, everything is stopped and its reason is thrown.
 */
export async function runJob(job: Job, host: Host, signal: AbortSignal, clock?: Clock): Promise<Checkpoint> {
  const own = host.saved?.escalation?.earlier ?? (await runOwnSteps(job, host, signal, clock));
  return escalate(job, host, own, (successor, ownHost) => runJob(successor, ownHost, signal));
}

/** What the job's own familiar does. */
async function runOwnSteps(job: Job, host: Host, signal: AbortSignal, clock?: Clock): Promise<Checkpoint> {
  let { saved } = host;
  if (saved && !nextStep(saved, job.policy)) return saved;
  const isCheck = !job.task && saved?.flow !== "rebase";
  const runner = await startRunner(job, isCheck ? withoutHarness(job, host) : host, signal, clock);

  const takeSteps = async (started: Attempt): Promise<Checkpoint> => {
    const willVerify = !job.task || TASKS[job.task.assignment.kind].changesFiles;
    await using attempt = await inSpan("prepare", () =>
      prepare(started, { willVerify, isOnlyForVerify: !job.task }),
    );
    const save = async (checkpoint: Checkpoint) => {
      const measured = await runner.measure(checkpoint);
      await host.save(measured);
      saved = measured;
      return measured;
    };

    await using verifier = new Verifier(attempt);
    let checkpoint =
      saved ?? (isCheck ? startCheck(attempt) : await save(await inSpan("agent", () => agent(attempt))));
    const take = (step: Step) => inSpan(step, () => STEPS[step](attempt, checkpoint, verifier));
    for (let step = nextStep(checkpoint, job.policy); step; step = nextStep(checkpoint, job.policy))
      checkpoint = await save(await take(step));
    return checkpoint;
  };

  try {
    if (job.task) checkPrices(runner.harness, job);
    return await runner.inSandbox(takeSteps);
  } catch (error) {
    signal.throwIfAborted();
    // A rebase that fails is held, so that it can be tried again.
    if (!(error instanceof PermanentError) || saved?.flow === "rebase") throw error;
    return runner.measure(stoppedBy(failureOf(error), saved));
  }
}

/** For `familiard run --setup-only`: checks the repository out, and runs `setup` or, under `auto`, finds the baseline. */
export async function runSetup(
  job: Job,
  host: Host,
  signal: AbortSignal,
): Promise<Checkpoint & { report?: PlanReport; hasFailedInPart: boolean }> {
  const runner = await startRunner(job, withoutHarness(job, host), signal);
  let report: PlanReport | undefined;
  let hasFailedInPart = false;
  const setUp = async (attempt: Attempt): Promise<Checkpoint> => {
    await using prepared = await prepare(attempt, { willVerify: usesAuto(job.policy) });
    const { notes, setupFailure, plan } = prepared;
    report = prepared.report;
    hasFailedInPart = setupFailure !== undefined;
    const hasWorkingJob = report?.jobs.some(({ result }) => result && result !== "fails");
    if (setupFailure && !hasWorkingJob) throw new SetupFailed(setupFailure);
    if (job.policy.verify === "auto" && !hasWorkingJob)
      throw new RunFailed(
        plan.verify.length > 0 ? "No job passes on this commit." : (plan.whyNoVerify ?? ""),
      );
    return {
      ...NO_WORK,
      outcome: {
        status: "done",
        text: "",
        hasWork: false,
        notes: notes.filter((note) => !report?.notes.includes(note)),
      },
    };
  };
  const last = await runner.measure(
    await runner.inSandbox(setUp).catch((error) => stoppedBy(failureOf(error))),
  );
  return { ...last, report, hasFailedInPart };
}

/** Sets a job's start up as for a check, with no harness, and calls `work` while that lasts. */
export async function withSetup<T>(
  job: Job,
  host: Host,
  signal: AbortSignal,
  work: (attempt: Prepared) => Promise<T>,
): Promise<T> {
  const runner = await startRunner(job, withoutHarness(job, host), signal);
  return runner.inSandbox(async (attempt) => {
    await using prepared = await prepare(attempt, { isOnlyForVerify: true });
    return await work(prepared);
  });
}

/** The familiar's harness need not be installed, since it is not started. */
function withoutHarness({ familiar: { harness } }: Job, host: Host): Host {
  return {
    ...host,
    findHarness: async () => ({ ...harness, command: ["true"], adapter: DRIVERS[harness.driver] }),
  };
}

function startCheck({ notes, plan }: Prepared): Checkpoint {
  const outcome: Outcome = {
    status: "done",
    text: "",
    hasWork: false,
    notes: notes.filter((note) => note !== plan.whyNoVerify),
  };
  return { ...NO_WORK, flow: "check", stage: "changed", outcome };
}

const NO_WORK = { flow: "solve", stage: "finished", candidate: null, claims: NO_CLAIMS } as const;

/** The last checkpoint of a job that has been stopped for good. */
export function stoppedBy(failure: Failure, saved?: Checkpoint): Checkpoint {
  return {
    ...NO_WORK,
    ...saved,
    stage: "finished",
    isStopped: true,
    outcome: afterFailure(saved?.outcome, failure),
  };
}

/** Starts the job's gateway and clock, and opens a sandbox for each attempt. */
async function startRunner(
  job: Job,
  host: Host,
  signal: AbortSignal,
  clock = startClock(job.policy["limits.timeout"]),
) {
  const startedAt = Date.now();
  const { durationMs = 0, blockedHosts = [] }: Partial<Outcome> = host.saved?.outcome ?? {};
  const harness = await harnessOf(job, host);
  const scope = { job, host, clock, signal, gateway: createGateway(job, host, clock, harness.model) };

  return {
    harness,

    async inSandbox<T>(work: (attempt: Attempt) => Promise<T>): Promise<T> {
      for (let number = 1; ; number += 1) {
        await using opened = await openCheckout(scope, harness);
        try {
          return await work({ ...scope, ...opened, harness, number });
        } catch (error) {
          if (!(error instanceof HarnessCrashed)) throw error;
        }
      }
    },

    /** Adds usage, blocked hosts and duration, those of earlier starts included. */
    async measure(checkpoint: Checkpoint): Promise<Checkpoint> {
      await scope.gateway.budget.drained();
      const measured = {
        usage: scope.gateway.budget.usage,
        providerTrouble: scope.gateway.model?.trouble,
        blockedHosts: [...blockedHosts, ...scope.gateway.blockedHosts],
        durationMs: durationMs + Date.now() - startedAt,
      };
      return { ...checkpoint, outcome: { ...checkpoint.outcome, ...measured } };
    },
  };
}

/** The host knows where the programs are. The job says which servers are started, with which variables, and what is hidden. */
async function harnessOf({ familiar }: Job, host: Host): Promise<Harness> {
  const found = await host.findHarness(familiar);
  const { hide, mcp_servers: granted } = familiar.harness;
  const servers = Object.entries(found.mcp_servers).flatMap(([name, server]) =>
    granted[name] ? [[name, { ...server, env: granted[name].env }]] : [],
  );
  const hidden = [...new Set([...found.adapter.hidden, ...hide])];
  return { ...found, mcp_servers: Object.fromEntries(servers), adapter: { ...found.adapter, hidden } };
}

function checkPrices({ model }: Harness, { policy }: Job): void {
  const limitsCost = policy["limits.cost_per_run"] ?? policy["limits.cost_per_month"];
  if (model && limitsCost && !model.costOf)
    throw new ConfigError(
      `The policy limits cost, but ${model.name} is not in the price list, and the operator gives no \`prices\` for it.`,
    );
}
