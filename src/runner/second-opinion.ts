// Has another familiar review the work, in a sandbox of its own, before anyone is notified.

import { writeSecondOpinionBrief } from "../brief/brief.ts";
import { SEVERITIES, type Severity } from "../config/policy.ts";
import { INSTRUCTION_FILES } from "../harness/instructions.ts";
import { isAboutFindings } from "../harness/report.ts";
import { scratchFolder } from "../host/folders.ts";
import type { Candidate, Checkpoint } from "../run/checkpoint.ts";
import { failureOf } from "../run/errors.ts";
import { type Finding, isComplete, withNotes } from "../run/outcome.ts";
import { pathMatcher } from "../text/path-patterns.ts";
import { openChange } from "./change.ts";
import { dirsIn, type Host } from "./host.ts";
import type { Job } from "./job.ts";
import { type Clock, type Prepared, withCommits } from "./scope.ts";

type RunJob = (job: Job, host: Host, signal: AbortSignal, clock: Clock) => Promise<Checkpoint>;

/** If the review fails, the outcome only says so. */
export async function askSecondOpinion(
  attempt: Prepared,
  checkpoint: Checkpoint,
  runJob: RunJob,
): Promise<Checkpoint> {
  const { outcome, candidate } = checkpoint;
  const { secondOpinion: pending } = outcome;
  if (!pending || !candidate) return { ...checkpoint, stage: "reviewed" };

  attempt.host.emit({ type: "stage", text: `second opinion: ${pending.by}` });
  const result = await review(attempt, candidate, runJob).catch((error) => {
    attempt.signal.throwIfAborted();
    return { reason: failureOf(error).cause };
  });
  const secondOpinion = {
    ...pending,
    ...result,
    status: "findings" in result ? "reviewed" : "failed",
  } as const;
  return { ...checkpoint, stage: "reviewed", outcome: { ...outcome, secondOpinion } };
}

/** Goes back to the work that the reviewer saw. */
export async function revert(
  _: Prepared,
  { beforeFindings, ...checkpoint }: Checkpoint,
): Promise<Checkpoint> {
  const { outcome, candidate } = beforeFindings ?? checkpoint;
  const note = "A round of repair after the second opinion was left out, since it broke `verify`.";
  return { ...checkpoint, stage: "addressed", candidate, outcome: withNotes(outcome, note) };
}

/** The reviewer gets the task, the conversation and the commits. It gets no memory, and nothing that the author said or left. */
async function review(
  attempt: Prepared,
  candidate: Candidate,
  runJob: RunJob,
): Promise<{ findings: Finding[] } | { reason: string }> {
  const { job, host, gateway, clock, signal } = attempt;
  if (!job.reviewer || !job.task) return { reason: "The familiar no longer has a reviewer." };
  const { familiar } = job.reviewer;
  // On someone else's pull request, only the familiar's own commits are reviewed.
  await using change = await openChange(
    job.task.ownsDescription ? attempt : withCommits(attempt, { pullRequestBase: undefined }),
    candidate,
  );
  await using folder = await scratchFolder(host.dirs.folder);
  const dirs = dirsIn(folder.path, host.dirs.backend);
  const { base, paths: files } = change;
  const asked = writeSecondOpinionBrief(job.task, {
    familiar,
    workspace: dirs.inside.workspace,
    base,
    files,
  });

  // The author could have written instructions for the reviewer there.
  const { hidden } = (await host.findHarness(familiar)).adapter;
  const hide = [...familiar.harness.hide, ...files.filter(pathMatcher([...INSTRUCTION_FILES, ...hidden]))];
  const context = job.task.files["context.md"] ?? "";
  const reviewing: Job = {
    ...job.reviewer,
    familiar: { ...familiar, harness: { ...familiar.harness, hide } },
    task: {
      ...job.task,
      ...asked,
      files: { "context.md": context },
      earlier: undefined,
      inspects: candidate,
    },
  };
  await gateway.budget.drained();
  const { usage: spent } = gateway.budget;
  const ownHost = { ...host, dirs, spent, saved: undefined, listen: undefined, save: async () => {} };
  const { outcome } = await runJob(reviewing, ownHost, signal, clock);
  if (outcome.usage) gateway.budget.continueFrom(outcome.usage);
  for (const blocked of outcome.blockedHosts ?? []) gateway.noteBlocked(blocked);

  if (!isComplete(outcome)) return { reason: "cause" in outcome ? outcome.cause : "It asked a question." };
  const unreadable = outcome.notes?.find(isAboutFindings);
  if (unreadable) return { reason: unreadable };
  const rank = (severity: Severity) => SEVERITIES.indexOf(severity);
  const lowest = Math.min(rank(job.policy["review.min_severity"]), rank("medium"));
  const findings = (outcome.findings ?? []).filter(({ severity }) => rank(severity) >= lowest);
  return { findings: findings.sort((a, b) => rank(b.severity) - rank(a.severity)) };
}
