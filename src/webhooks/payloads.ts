// The parts of GitHub's payloads that familiard reads. GitHub sends null for a deleted account, and for an empty
// body.

import { z } from "zod";

const user = z.object({ login: z.string(), type: z.string().optional() });
const label = z.object({ name: z.string() });
const body = z
  .string()
  .nullish()
  .transform((text) => text ?? "");

const thread = z.object({
  number: z.int().nonnegative(),
  title: z.string(),
  body,
  state: z.string().default("open"),
  updated_at: z.string().optional(),
  user: user.nullish(),
});

const issue = thread.extend({
  assignees: z.array(user.nullable()).default([]),
  labels: z.array(label).default([]),
  pull_request: z.object({}).nullish(),
});

const pullRequest = thread.extend({ head: z.object({ ref: z.string() }), merged: z.boolean().nullish() });

export const installationPayload = z.object({
  installation: z.object({ id: z.int() }),
  sender: user.nullish(),
});

export const repositoryPayload = installationPayload.extend({
  repository: z.object({ id: z.int(), name: z.string(), owner: user, private: z.boolean().default(false) }),
});

export const renamePayload = repositoryPayload.extend({
  changes: z.object({ repository: z.object({ name: z.object({ from: z.string() }) }) }),
});

export const issuesPayload = repositoryPayload.extend({ issue });

export const commentPayload = repositoryPayload.extend({
  issue,
  comment: z.object({ id: z.int(), body, user: user.nullish() }),
});

export const pullRequestPayload = repositoryPayload.extend({ pull_request: pullRequest });

/** The fields of the actions that issues and pull requests have in common. */
const actionFields = {
  assignee: user.nullish(),
  label: label.nullish(),
  requested_reviewer: user.nullish(),
  comment: z.object({ id: z.int(), body }).optional(),
  changes: z.object({ body: z.object({ from: body }).optional() }).nullish(),
};
const issueAction = issuesPayload.extend(actionFields);
const pullRequestAction = pullRequestPayload.extend(actionFields);

export function parseThreadPayload(payload: object) {
  return ("pull_request" in payload ? pullRequestAction : issueAction).parse(payload);
}

export const headPayload = repositoryPayload.extend({
  pull_request: thread.extend({ head: z.object({ sha: z.string() }), draft: z.boolean().default(false) }),
});

export const reviewPayload = pullRequestPayload.extend({
  review: z.object({ id: z.int(), body, state: z.string() }),
});

export const reviewCommentPayload = pullRequestPayload.extend({
  comment: z.object({
    id: z.int(),
    body,
    pull_request_review_id: z.int().nullish(),
    in_reply_to_id: z.int().nullish(),
    path: z.string(),
    line: z.int().nullish(),
    original_line: z.int().nullish(),
    start_line: z.int().nullish(),
    original_start_line: z.int().nullish(),
    side: z.string().nullish(),
    start_side: z.string().nullish(),
    subject_type: z.string().nullish(),
    commit_id: z.string().optional(),
    original_commit_id: z.string().optional(),
    diff_hunk: z.string(),
  }),
});

export const checkPayload = repositoryPayload.extend({
  check_run: z.object({
    name: z.string(),
    head_sha: z.string(),
    external_id: z.string().nullish(),
    conclusion: z.string().nullish(),
    app: z.object({ id: z.int() }).nullish(),
    check_suite: z.object({ id: z.int() }).nullish(),
    pull_requests: z.array(z.object({ number: z.int(), head: z.object({ ref: z.string() }) })).default([]),
  }),
  requested_action: z.object({ identifier: z.string() }).optional(),
});

export const suitePayload = repositoryPayload.extend({
  check_suite: z.object({ head_sha: z.string(), app: z.object({ id: z.int() }) }),
});

const paths = z.array(z.string()).default([]);

export const pushPayload = repositoryPayload.extend({
  ref: z.string(),
  repository: repositoryPayload.shape.repository.extend({ default_branch: z.string() }),
  commits: z.array(z.object({ added: paths, modified: paths, removed: paths })).default([]),
});

export const statusPayload = repositoryPayload.extend({
  sha: z.string(),
  context: z.string(),
  state: z.string(),
  branches: z.array(z.object({ name: z.string(), commit: z.object({ sha: z.string().nullable() }) })),
});

export type Delivery = z.output<typeof repositoryPayload>;
export type ThreadPayload = z.output<typeof thread>;
