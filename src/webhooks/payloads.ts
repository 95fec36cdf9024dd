import { z } from "zod";

// The parts of GitHub's payloads that we read. A deleted account is null, and so is an empty body.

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
});

const issue = thread.extend({
  assignees: z.array(user.nullable()).default([]),
  labels: z.array(label).default([]),
  pull_request: z.object({}).nullish(),
});

const pullRequest = thread.extend({ user: user.nullish(), head: z.object({ ref: z.string() }) });

const delivery = z.object({
  installation: z.object({ id: z.int() }),
  repository: z.object({ id: z.int(), name: z.string(), owner: user, private: z.boolean().default(false) }),
  sender: user.nullish(),
});

export const issuesPayload = delivery.extend({ issue, assignee: user.nullish(), label: label.nullish() });

export const commentPayload = delivery.extend({
  issue,
  comment: z.object({ id: z.int(), body, user: user.nullish() }),
});

export const pullRequestPayload = delivery.extend({ pull_request: pullRequest });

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
    diff_hunk: z.string(),
  }),
});

export type Delivery = z.output<typeof delivery>;
export type ThreadPayload = z.output<typeof thread>;
