import { writeBrief } from "../brief/brief.ts";
import { writeContext } from "../brief/context.ts";
import { faultOf } from "../brief/validate.ts";
import type { Config, Familiar } from "../config/config.ts";
import type { Mirrors } from "../git/mirrors.ts";
import type { GitHubApp } from "../github/app.ts";
import { fetchRepository } from "../github/repositories.ts";
import { scratchFolder } from "../host/folders.ts";
import { Resources } from "../host/resources.ts";
import type { Progress } from "../publish/progress.ts";
import type { Harness } from "../runner/harnesses/harness.ts";
import { runBrief, siteIn } from "../runner/runner.ts";
import type { Confinement } from "../runner/sandbox/backends.ts";
import type { Outcome, Run } from "../store/run.ts";
import type { Store } from "../store/store.ts";
import { cut } from "../text/markdown.ts";
import type { Redact } from "../text/redactor.ts";
import { findTarget } from "./target.ts";
import { Cancelled } from "./watch.ts";

/** What a worker has at hand to carry out runs. */
export type Workshop = {
  policy: Config["policy"];
  /** By id. */
  familiars: Map<string, Familiar & { program: Harness }>;
  confinement: Confinement;
  scratch: string;
  mirrors: Mirrors;
  github: GitHubApp;
  store: Store;
  progress: Progress;
  redact: Redact;
};

/** Fetches the repository, writes the brief, has the runner carry it out, and stores the work. */
export async function carryOut(run: Run, workshop: Workshop, signal: AbortSignal): Promise<Outcome> {
  const { policy, github, store, progress, redact } = workshop;
  const familiar = workshop.familiars.get(run.familiar);
  if (!familiar) throw new Error(`${run.familiar} is no longer in the operator's configuration.`);
  if (!policy.enabled) throw new Cancelled("The operator has set `policy.enabled` to false.");

  // The run need not wait for GitHub to show it, but its ending must come after.
  await using notices = new Resources();
  const alongside = (notice: Promise<void>) => notices.defer(() => notice);
  alongside(progress.working(run));

  const { repository, mirror } = await fetchRepository(run.thread, workshop, signal);
  const { target, isOpen } = await findTarget(run, { client: github.client(repository), repository, mirror });
  // The delivery that says so may be late, or lost.
  if (run.thread.isOpen && !isOpen)
    throw new Cancelled(`The ${run.thread.kind.replace("_", " ")} was closed.`);

  await using folder = await scratchFolder(workshop.scratch);
  const site = siteIn(folder.path, workshop.confinement);

  const brief = writeBrief({ request: run, familiar, repository, workspace: site.workspace });
  const fault = faultOf(brief, redact);
  if (fault) throw new Error(`The session brief is invalid, so no harness was started: ${fault}.`);
  await store.runs.recordStart(run, { target, brief });
  if (target.kind !== "new_pull_request") alongside(progress.checking(run, target.start));

  const checkout = {
    source: mirror.path,
    start: target.start,
    branch: target.branch,
    author: { name: familiar.displayName, email: await github.commitEmail(repository) },
    commitMessage: commitMessageOf(run),
  };
  const files = { "context.md": writeContext(run) };
  const outcome = await runBrief(
    { site, brief, files, checkout, harness: familiar.program, limits: policy.limits },
    signal,
  );
  if (outcome.hasWork) await store.bundles.save(run, site.bundle);
  return outcome;
}

function commitMessageOf({ task, thread, actor }: Run): string {
  if (task.kind === "fix_issue")
    return cut(thread.title.replace(/\p{Cc}/gu, " ").trim(), 72) || `Issue ${thread.number}`;
  return task.kind === "address_review_comment"
    ? `Address the review from ${actor}`
    : `Make the change that ${actor} asked for`;
}
