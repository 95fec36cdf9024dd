import { createHash } from "node:crypto";
import type { SpanOptions } from "../host/tracing.ts";
import { type Access, lowerAccess } from "./access.ts";
import { type Provenance, subjectOf, withThreadText } from "./origin.ts";
import type { Task } from "./task.ts";
import { repoName } from "./thread.ts";
import type { Moment } from "./trigger.ts";

/** Something that was asked of a familiar: a repository, an origin and a task, and who asked. */
export type Request = Provenance & {
  /** Derived from what was said and where, so that a repeated delivery names the same run. */
  id: string;
  familiar: string;
  task: Task;
  /** The branch that new work is for, if the request names one. */
  base?: string;
  /** The name of whoever asked. */
  actor: string;
  /** Left out for a person who writes on a thread. */
  actorKind?: Actor["kind"];
  access: Access;
  moment: Moment;
  /** Set when the issue itself was given to a familiar. GitHub can report that as opened, assigned and labeled at once. */
  handover?: Handover;
  /** The id of the run that it goes on from: one whose question it answers, or whose plan it revises or carries out. */
  resumes?: string;
  /** The id of the run whose request it repeats. */
  retries?: string;
  /** The ids of later requests that were merged into it while it waited. */
  joined?: string[];
  /** The span in which it was submitted, while tracing is on. */
  trace?: string;
};

export type Handover = "opened" | "assigned" | `labeled ${string}`;

export type Actor = { kind: "person" | "familiar" | "operator" | "system"; name: string };

/** How a span that works on a request goes on with its trace, and names it. */
export function spanOptionsOf({ id, familiar, repository, task, trace }: Request): SpanOptions {
  const attributes = {
    "familiard.repository": repoName(repository),
    "familiard.run.id": id,
    "familiard.familiar": familiar,
    "familiard.task": task.kind,
  };
  return { parent: trace, attributes };
}

/** A run's id, from what identifies the act that asked for it. */
export function runIdOf(source: string): string {
  return createHash("sha256").update(source).digest("hex").slice(0, 16);
}

/** A request that goes on from an earlier one. It has no more trust, and only a maintainer's brings later edits of its thread's text. */
export function continuing(earlier: Request, request: Request): Request {
  return {
    ...request,
    origin:
      request.access.trust === "maintainer" ? request.origin : withThreadText(request, subjectOf(earlier)),
    base: request.base ?? earlier.base,
    access: lowerAccess(earlier, request.access),
    resumes: earlier.id,
  };
}
