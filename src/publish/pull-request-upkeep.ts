// What a familiar does to its own pull request once work has been pushed. Each step is safe to repeat.

import { z } from "zod";
import type { Deps } from "../deps.ts";
import { issueOfBranch } from "../git/branch-names.ts";
import type { RepoClient } from "../github/app.ts";
import { unlessRefused } from "../github/errors.ts";
import { graphql } from "../github/graphql.ts";
import type { Pushed } from "../run/publish-result.ts";
import type { EndedRun } from "../run/run.ts";
import { bylineOf } from "./progress.ts";
import { isVerified } from "./readiness.ts";
import { NOBODY, readLedger } from "./render/ledger.ts";
import { followUpBody } from "./render/pull-request.ts";

type UpkeepDeps = Deps<"github" | "config" | "env">;

export async function tendPullRequest(run: EndedRun, result: Pushed, deps: UpkeepDeps): Promise<void> {
  const { repository, inputs, outcome, access, actor } = run;
  const client = deps.github.client(repository);
  if (result.kind === "pushed")
    return inputs?.target.kind === "pull_request" && inputs.target.isOwn
      ? followUp(run, result, deps)
      : undefined;

  const waitsForVerify = inputs?.policy.draft === "until_verified" && !isVerified(outcome);
  if (access.userId && !waitsForVerify) await requestReview(client, result.pullRequest.number, actor);
}

/** Brings the description up to date, and marks a draft ready if it waited for this. */
async function followUp(run: EndedRun, { pullRequest, head }: Pushed, deps: UpkeepDeps): Promise<void> {
  const { github } = deps;
  const client = github.client(run.repository);
  const pull = { ...client.where, pull_number: pullRequest.number };
  const { data } = await client.octokit.pulls.get(pull);
  const old = data.body ?? "";

  // Only once, so that it stays a draft if a person makes it one again.
  const reviewer = isVerified(run.outcome) ? readLedger(old).ledger?.draftFor : undefined;
  if (reviewer && data.draft) {
    const token = await github.mint(run.repository, "mark ready");
    const { octokit } = github.clientWith(run.repository, () => token);
    await unlessRefused(graphql(octokit, "markReady", { id: data.node_id }, z.unknown()));
  }
  if (reviewer && reviewer !== NOBODY)
    await unlessRefused(requestReview(client, pullRequest.number, reviewer));

  // GitHub has no conditional edit, so it is read again as late as possible.
  const latest = reviewer ? ((await client.octokit.pulls.get(pull)).data.body ?? "") : old;
  const body = followUpBody(latest, run, {
    head,
    issue: issueOfBranch(data.head.ref),
    isReady: reviewer !== undefined,
    byline: bylineOf(run, deps),
  });
  if (body !== latest) await client.octokit.pulls.update({ ...pull, body });
}

async function requestReview(
  { octokit, where }: RepoClient,
  pull_number: number,
  login: string,
): Promise<void> {
  await octokit.pulls.requestReviewers({ ...where, pull_number, reviewers: [login] });
}
