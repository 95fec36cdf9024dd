import { rename } from "node:fs/promises";
import { millisecondsOf } from "../config/policy.ts";
import { Gateway } from "../gateway/gateway.ts";
import { releasedBy } from "../host/disposal.ts";
import { messageOf } from "../host/errors.ts";
import { DISK_IS_FULL, DiskStayedFull, isDiskFull, outlastFullDisk } from "../host/full-disk.ts";
import { ConfigError } from "../run/errors.ts";
import { failure, hasPassed, type MemoryClaims, type Outcome, type Verdict } from "../run/outcome.ts";
import { DiskLimit } from "../sandbox/disk.ts";
import { openSandbox } from "../sandbox/sandbox.ts";
import { cut } from "../text/markdown.ts";
import { sanitizePlain } from "../text/sanitize.ts";
import { repairRequest, runCommands, setupFailure } from "./commands.ts";
import type { Attempt, Job } from "./job.ts";
import { type Turn, takeTurn } from "./turn.ts";
import { Workspace } from "./workspace.ts";

const MAX_ATTEMPTS = 3;
const MAX_REPAIRS = 2;

/** With `obstacle`, the carried work could not be moved, and there is no new outcome. */
export type Result = { outcome: Outcome; claims?: MemoryClaims; mayRetry?: boolean; obstacle?: string };

/** Carries out a brief. When `signal` aborts, everything is stopped and its reason is thrown. */
export async function runBrief(job: Job, signal: AbortSignal, { isSetupOnly = false } = {}): Promise<Result> {
  const startedAt = Date.now();
  const deadline = startedAt + millisecondsOf(job.policy["limits.timeout"]);
  const gateway = new Gateway({ ...job, model: job.harness.model });

  for (let count = 1; ; count += 1) {
    const result = await attemptOnce({ job, gateway, deadline, signal }, isSetupOnly).catch(
      (error): Result => {
        if (!(error instanceof ConfigError || error instanceof DiskLimit)) throw error;
        return withoutWork(
          failure(
            error instanceof ConfigError ? "The harness could not be started." : "The run was stopped.",
            error.message,
          ),
        );
      },
    );
    if (result.mayRetry && count < MAX_ATTEMPTS) continue;

    const { outcome } = result;
    if (result.mayRetry && outcome.status === "failed") outcome.cause += ` It was tried ${count} times.`;
    await gateway.budget.drained();
    const durationMs = Date.now() - startedAt + (job.carried?.outcome?.durationMs ?? 0);
    const blockedHosts = [...(outcome.blockedHosts ?? []), ...gateway.blockedHosts];
    return { ...result, outcome: { ...outcome, usage: gateway.budget.usage, blockedHosts, durationMs } };
  }
}

/** Checkout, setup, harness and verify, in a sandbox of their own. */
async function attemptOnce(
  given: Omit<Attempt, "sandbox" | "workspace">,
  isSetupOnly: boolean,
): Promise<Result> {
  await using attempt = await openAttempt(given);
  const { job, workspace } = attempt;
  const { policy, carried } = job;
  await workspace.checkOut();

  const notes: string[] = [];
  const needsSetup = policy.setup.length > 0 && (!carried?.outcome || policy.verify.length > 0);
  if (needsSetup) {
    const failed = setupFailure(await runCommands("setup", attempt));
    if (failed) return { ...withoutWork(failed), obstacle: carried?.outcome && "`setup` fails there" };
    notes.push(...(await workspace.disownSetup()));
  }
  if (isSetupOnly) return { outcome: { status: "done", text: "", hasWork: false, notes } };

  // After setup, so that what a harness wrote never runs with setup's network.
  const obstacle = carried && (await workspace.carry(carried));
  if (carried?.outcome)
    return obstacle
      ? { outcome: carried.outcome, obstacle }
      : { outcome: await moved(carried.outcome, attempt) };
  if (obstacle) notes.push(`The earlier work was left aside, because ${obstacle}.`);

  const result = await work(attempt);
  return {
    ...result,
    outcome: { ...result.outcome, notes: [...new Set([...notes, ...(result.outcome.notes ?? [])])] },
  };
}

async function openAttempt(given: Omit<Attempt, "sandbox" | "workspace">) {
  const { site, checkout, harness, policy, environments } = given.job;
  const toolchain = Object.entries(environments).find(([name]) => name === policy.environment)?.[1];
  if (policy.environment !== null && !toolchain)
    throw new ConfigError(
      `The policy names the environment ${policy.environment}. The operator offers: ${Object.keys(environments).join(", ") || "none"}.`,
    );

  const { model } = harness;
  if (
    model &&
    !model.provider.prices?.[model.name] &&
    (policy["limits.cost_per_run"] ?? policy["limits.cost_per_month"])
  )
    throw new ConfigError(`The policy limits cost, but the operator gives no \`prices\` for ${model.name}.`);

  const sandbox = await openSandbox({ ...site, source: checkout.source, toolchain });
  const workspace = new Workspace(sandbox, checkout, harness.adapter, given.signal);
  return releasedBy({ ...given, sandbox, workspace }, () => sandbox[Symbol.asyncDispose]());
}

/** The harness's turn, and its rounds of repair while `verify` fails. */
async function work(attempt: Attempt): Promise<Result> {
  const { job, workspace } = attempt;
  const { bundle } = job.site;
  const first = await takeTurn(attempt);
  if (first.verdict.status === "failed" && (await isDiskFull(job.site.root))) first.notes.push(DISK_IS_FULL);
  let outcome = await verified(await withWork(first, attempt, bundle), attempt);
  const claims = first.memory;

  for (let repairs = 1; repairs <= MAX_REPAIRS && needsRepair(outcome); repairs += 1) {
    await withRoom(attempt, () => workspace.tidy(bundle));
    const turn = await takeTurn(attempt, repairRequest(outcome.verification ?? [], outcome.text));
    const repaired = await withWork(turn, attempt, `${bundle}.next`, "Make the checks pass");
    claims.proposed.push(...turn.memory.proposed);
    claims.read.push(...turn.memory.read);
    const isQuestion = repaired.status === "question" && repaired.hasWork;
    if (!isFinished(repaired) && !isQuestion) {
      const why = "cause" in repaired ? repaired.cause : "It did not leave finished work.";
      outcome.notes = [...(outcome.notes ?? []), `A round of repair was left out. ${why}`];
      break;
    }

    await rename(`${bundle}.next`, bundle);
    const replies = [...(repaired.replies ?? []), ...(outcome.replies ?? [])];
    outcome = await verified(
      { ...repaired, title: repaired.title ?? outcome.title, replies, repairs },
      attempt,
    );
  }
  return { outcome, claims, mayRetry: first.mayRetry };
}

/** Whatever the harness says, its work is what git shows. */
async function withWork(
  { verdict, report, notes }: Turn,
  attempt: Attempt,
  bundle: string,
  message = report.title,
): Promise<Outcome> {
  const { job, workspace, signal } = attempt;
  if (job.brief.audit_instruction) return { ...verdict, ...report, notes, hasWork: false };
  try {
    const subject = message && sanitizePlain(cut(message.replace(/\p{Cc}/gu, " "), 200));
    const collect = () => workspace.collect(bundle, subject);
    const work = await (verdict.status === "failed" ? collect() : withRoom(attempt, collect));
    return { ...verdict, ...report, ...work, notes: [...notes, ...(work.notes ?? [])] };
  } catch (error) {
    signal.throwIfAborted();
    if (verdict.status === "failed") return { ...verdict, notes, hasWork: false };
    return {
      ...failure("The harness's work could not be collected.", messageOf(error)),
      text: verdict.text,
      hasWork: false,
    };
  }
}

async function moved(earlier: Outcome, attempt: Attempt): Promise<Outcome> {
  const { hasWork } = await attempt.workspace.collect(attempt.job.site.bundle);
  return verified({ ...earlier, hasWork, verification: undefined }, attempt);
}

async function verified(outcome: Outcome, attempt: Attempt): Promise<Outcome> {
  const { job, workspace } = attempt;
  if (job.policy.verify.length === 0 || !isFinished(outcome)) return outcome;
  job.onFinished?.(outcome);
  try {
    const verification = await withRoom(attempt, async () => {
      await workspace.tidy(job.site.bundle);
      const results = await runCommands("verify", attempt);
      if (!results.every(hasPassed) && (await isDiskFull(job.site.root))) throw new Error(DISK_IS_FULL);
      return results;
    });
    return { ...outcome, verification };
  } catch (error) {
    if (!(error instanceof DiskStayedFull)) throw error;
    return { ...outcome, withheld: `It could not be verified. ${error.message}` };
  }
}

/** For the steps after the harness, whose work would be lost if the run started again. */
function withRoom<T>({ job, signal }: Attempt, step: () => Promise<T>): Promise<T> {
  const onWait = () => job.emit({ type: "stage", text: `Waiting. ${DISK_IS_FULL}` });
  return outlastFullDisk(step, { folder: job.site.root, signal, onWait });
}

function isFinished({ status, hasWork, withheld }: Outcome): boolean {
  return hasWork && !withheld && (status === "done" || status === "partial");
}

function needsRepair({ verification = [] }: Outcome): boolean {
  return !verification.every(hasPassed) && !verification.some(({ timedOut }) => timedOut);
}

function withoutWork(verdict: Verdict): Result {
  return { outcome: { ...verdict, hasWork: false } };
}
