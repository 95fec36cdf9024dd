// Gives a flow what lasts as long as its job: the gateway, the time limit, and a sandbox for each attempt.

import { millisecondsOf } from "../config/policy.ts";
import { Gateway } from "../gateway/gateway.ts";
import { ConfigError, failureOf, PermanentError, RunFailed } from "../run/errors.ts";
import { afterFailure, type Outcome } from "../run/outcome.ts";
import { SetupFailed } from "./commands.ts";
import { rebase, solve } from "./flows.ts";
import type { Attempt, Draft, Job, JobScope, RebaseJob, SolveJob } from "./job.ts";
import { prepare } from "./prepare.ts";
import { openForHarness } from "./sandboxes.ts";
import { HarnessCrashed, needsFindingsRepair, needsOpinion, needsRepair } from "./steps.ts";

const NO_WORK = { claims: { proposed: [], read: [] }, bundle: null };

// In `runSolve`, `runSetup` and `runRebase`, when `signal` aborts, everything is stopped and its reason is thrown.

/** A permanent failure is an outcome too: it ends the run, or annotates the work that was saved before it. */
export async function runSolve(job: SolveJob, signal: AbortSignal): Promise<Draft> {
  const { saved } = job;
  const hasStepsLeft = (draft: Draft) =>
    Boolean(draft.outcome.unverified) ||
    needsRepair(draft) ||
    needsOpinion(job, draft) ||
    needsFindingsRepair(draft);
  if (saved && !hasStepsLeft(saved)) return saved;
  return runWithFallback(job, signal, (attempt) => {
    checkPrices(job);
    return solve(attempt);
  });
}

/** Only checks the repository out and runs `setup`, for `familiard run --setup-only`. */
export function runSetup(job: Job, signal: AbortSignal): Promise<Draft> {
  return runWithFallback(job, signal, async (attempt) => {
    await using prepared = await prepare(attempt, { willVerify: false });
    const { notes, setupFailure, plan } = prepared;
    if (setupFailure) throw new SetupFailed(setupFailure);
    if (plan.setup.length === 0)
      throw new RunFailed(plan.verifySkipped ?? plan.choice ?? "There is no `setup`.");
    return { ...NO_WORK, outcome: { status: "done", text: "", hasWork: false, notes } };
  });
}

/** A failure is thrown, so that the run is held and can be tried again. */
export async function runRebase(job: RebaseJob, signal: AbortSignal, why: string): Promise<Draft> {
  const meter = startMeter(job);
  const save = async (draft: Draft) => job.save(await meter.measure(draft));
  return meter.measure(
    await runAttempts({ job: { ...job, save }, signal, ...meter }, (attempt) => rebase(attempt, why)),
  );
}

async function runWithFallback<Kind extends Job>(
  job: Kind,
  signal: AbortSignal,
  flow: (attempt: Attempt<Kind>) => Promise<Draft>,
): Promise<Draft> {
  const meter = startMeter(job);
  let { saved } = job;
  const save = async (draft: Draft) => {
    await job.save(await meter.measure(draft));
    saved = draft;
  };
  try {
    return await meter.measure(await runAttempts({ job: { ...job, save }, signal, ...meter }, flow));
  } catch (error) {
    signal.throwIfAborted();
    if (!(error instanceof PermanentError)) throw error;
    return meter.measure({ ...(saved ?? NO_WORK), outcome: afterFailure(saved?.outcome, failureOf(error)) });
  }
}

/** Starts the job's gateway and its clock. `measure` puts usage, blocked hosts and duration on a draft, earlier starts included. */
function startMeter(job: Job) {
  const startedAt = Date.now();
  const deadline = job.deadline ?? startedAt + millisecondsOf(job.policy["limits.timeout"]);
  const onOutage = (status: number) =>
    job.emit({
      type: "stage",
      text: `Waiting for the model's provider, which answers HTTP ${status}.`,
      isNews: true,
    });
  const gateway = new Gateway({
    ...job,
    model: job.harness.model,
    isFork: job.checkout.isFork,
    deadline,
    onOutage,
  });
  const { durationMs = 0, blockedHosts = [] }: Partial<Outcome> = job.saved?.outcome ?? {};
  const measure = async (draft: Draft): Promise<Draft> => {
    await gateway.budget.drained();
    const measured = {
      usage: gateway.budget.usage,
      blockedHosts: [...blockedHosts, ...gateway.blockedHosts],
      durationMs: durationMs + Date.now() - startedAt,
    };
    return { ...draft, outcome: { ...draft.outcome, ...measured } };
  };
  return { gateway, measure, deadline };
}

async function runAttempts<Kind extends Job>(
  shared: JobScope<Kind>,
  flow: (attempt: Attempt<Kind>) => Promise<Draft>,
): Promise<Draft> {
  for (let number = 1; ; number += 1) {
    await using opened = await openForHarness(shared.job, shared.signal);
    try {
      return await flow({ ...shared, ...opened, number });
    } catch (error) {
      if (!(error instanceof HarnessCrashed)) throw error;
    }
  }
}

function checkPrices({ harness: { model }, policy }: Job): void {
  const limitsCost = policy["limits.cost_per_run"] ?? policy["limits.cost_per_month"];
  if (model && limitsCost && !model.costOf)
    throw new ConfigError(
      `The policy limits cost, but ${model.name} is not in the price list, and the operator gives no \`prices\` for it.`,
    );
}
