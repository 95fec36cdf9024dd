// What a familiar does to a pull request itself, once its run has ended. Each step is safe to repeat.

import { z } from "zod";
import type { Home } from "../brief/references.ts";
import type { Deps } from "../deps.ts";
import type { RepoClient } from "../github/app.ts";
import { unlessRefused } from "../github/errors.ts";
import { graphql } from "../github/graphql.ts";
import { pullNumberOf } from "../run/origin.ts";
import { isComplete } from "../run/outcome.ts";
import type { PublishResult } from "../run/publish-result.ts";
import type { EndedRun } from "../run/run.ts";
import { repoName } from "../run/thread.ts";
import { editPullRequest, hasEdits } from "./edits.ts";
import { bylineOf } from "./progress.ts";
import { isVerified } from "./readiness.ts";
import { NOBODY, readLedger } from "./render/ledger.ts";
import { followUpBody } from "./render/pull-request.ts";

type UpkeepDeps = Deps<"github" | "config" | "env">;

/** Returns a sentence for each change that the harness reported for a pull request that exists: that it was made, or why not. */
export async function tendPullRequest(
  run: EndedRun,
  result: PublishResult,
  deps: UpkeepDeps,
): Promise<string[]> {
  const { repository, inputs, outcome, access, actor } = run;
  const client = deps.github.client(repository);
  if (result.kind === "opened") {
    const waitsForVerify = inputs?.policy.draft === "until_verified" && !isVerified(outcome);
    if (access.userId && !waitsForVerify) await requestReview(client, result.pullRequest.number, actor);
    return [];
  }

  const pushed = result.kind === "pushed" ? result : undefined;
  const number = pushed?.pullRequest.number ?? pullNumberOf(run);
  const isOwnWork = pushed && inputs?.target.kind === "pull_request" && inputs.target.isOwn;
  const mayEdit =
    hasEdits(run) && (pushed || (isComplete(outcome) && (result.kind === "nothing" || outcome.isReview)));
  if (number === undefined || !(isOwnWork || mayEdit)) return [];

  const pull = { ...client.where, pull_number: number };
  const read = async () => (await client.octokit.pulls.get(pull)).data;
  const first = await read();
  const isReady = Boolean(isOwnWork) && (await markReady(run, first, deps));
  // GitHub has no conditional edit, so it is read again as late as possible.
  const latest = isReady ? await read() : first;
  const old = {
    title: latest.title,
    body: latest.body ?? "",
    isOwn: latest.user?.login === (await client.bot()).login,
  };
  const home: Home = { site: deps.github.site, names: [repoName(repository)] };
  const edited = mayEdit
    ? editPullRequest(run, old, { isPushed: pushed !== undefined, home })
    : { ...old, said: [] };
  const body = isOwnWork
    ? followUpBody(edited.body, run, { head: pushed.head, isReady, byline: bylineOf(run, deps) })
    : edited.body;
  const changes = {
    ...(edited.title !== old.title && { title: edited.title }),
    ...(body !== old.body && { body }),
  };
  if (Object.keys(changes).length > 0) await client.octokit.pulls.update({ ...pull, ...changes });
  return isReady ? [...edited.said, "It is marked ready for review."] : edited.said;
}

/** Marks a draft ready if it waited for this run's result, and says whether it did wait. */
async function markReady(
  run: EndedRun,
  pull: { number: number; node_id: string; body: string | null; draft?: boolean },
  { github }: UpkeepDeps,
): Promise<boolean> {
  // Only once, so that it stays a draft if a person makes it one again.
  const reviewer = isVerified(run.outcome) ? readLedger(pull.body ?? "").ledger?.draftFor : undefined;
  if (reviewer && pull.draft) {
    const token = await github.mint(run.repository, "mark ready");
    const { octokit } = github.clientWith(run.repository, () => token);
    await unlessRefused(graphql(octokit, "markReady", { id: pull.node_id }, z.unknown()));
  }
  if (reviewer && reviewer !== NOBODY)
    await unlessRefused(requestReview(github.client(run.repository), pull.number, reviewer));
  return reviewer !== undefined;
}

async function requestReview(
  { octokit, where }: RepoClient,
  pull_number: number,
  login: string,
): Promise<void> {
  await octokit.pulls.requestReviewers({ ...where, pull_number, reviewers: [login] });
}
