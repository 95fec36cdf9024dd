// A run's origin is where it was asked for. This file holds all that differs between origins.

import { createHash } from "node:crypto";
import { describeRequest, type Task } from "./task.ts";
import { type Repo, repoName, type Thread, threadKey, threadName } from "./thread.ts";

type Origin =
  | { kind: "thread"; thread: Omit<Thread, "repo"> }
  | { kind: "schedule"; name: string }
  /** The API, the command line or the dashboard. `task` is the id of the first run, whose retries and answers share its inbox. */
  | { kind: "api"; task: string }
  | { kind: "terminal" };

/** The repository that a run works on, and where it was asked for. */
export type Provenance = { repository: Repo; origin: Origin };

/** What a run is about. Without a thread, the number is 0 and the rest comes from the task's words. */
export type Subject = Pick<Thread, "number" | "title" | "body">;

export function fromThread({ repo, ...thread }: Thread): Provenance {
  return { repository: repo, origin: { kind: "thread", thread } };
}

/** The thread whose conversation a run reads, and on which it reports its progress. */
export function threadOf({ repository, origin }: Provenance): Thread | undefined {
  return origin.kind === "thread" ? { ...origin.thread, repo: repository } : undefined;
}

/** The same origin, with its thread's text as given. */
export function withThreadText(
  { origin }: Provenance,
  { title, body }: Pick<Thread, "title" | "body">,
): Origin {
  return origin.kind === "thread" ? { ...origin, thread: { ...origin.thread, title, body } } : origin;
}

export function scheduleOf({ origin }: Provenance): string | undefined {
  return origin.kind === "schedule" ? origin.name : undefined;
}

/** The fields with which the API names a run's origin. */
export function originFieldsOf(run: Provenance) {
  return { origin: run.origin.kind, schedule: scheduleOf(run) };
}

/** Runs with the same key share an inbox, and are carried out one at a time. */
export function inboxKeyOf({ repository, origin }: Provenance): string {
  if (origin.kind === "thread") return threadKey({ repo: repository, number: origin.thread.number });
  const part = origin.kind === "schedule" ? origin.name : origin.kind === "api" ? origin.task : "";
  return `${repository.id}:${origin.kind}:${part}`;
}

/** For logs and the audit log: `acme/app#7`, or just `acme/app`. */
export function describeOrigin(run: Provenance): string {
  const thread = threadOf(run);
  return thread ? threadName(thread) : repoName(run.repository);
}

export function subjectOf(run: Provenance & { task: Task }): Subject {
  const thread = threadOf(run);
  if (thread) return thread;
  const [title = "", ...rest] = run.task.words.trim().split("\n");
  return { number: 0, title, body: rest.join("\n").trim() };
}

/** What a run's branch is named after. Without a thread, `tag` tells the branches of one origin from all others. */
export function branchTopicOf(run: Provenance & { task: Task }): {
  number: number;
  title: string;
  tag?: string;
} {
  const { number, title } = subjectOf(run);
  if (run.origin.kind === "thread") return { number, title };
  const tag = createHash("sha256").update(inboxKeyOf(run)).digest("hex").slice(0, 6);
  return { number, title: run.origin.kind === "schedule" ? run.origin.name : title, tag };
}

/** All that a run was asked with: the requester's words, and its thread's title and description. */
export function requestTextOf(run: Provenance & { task: Task }): string {
  const { title = "", body = "" } = threadOf(run) ?? {};
  return [describeRequest(run.task), title, body].join("\n");
}

/** The issue on which a run was asked for. */
export function issueNumberOf(run: Provenance): number | undefined {
  const thread = threadOf(run);
  return thread?.kind === "issue" ? thread.number : undefined;
}

/** The pull request on which a run was asked for. */
export function pullNumberOf(run: Provenance): number | undefined {
  const thread = threadOf(run);
  return thread?.kind === "pull_request" ? thread.number : undefined;
}
