import type { Access } from "./access.ts";
import type { Provenance } from "./origin.ts";
import type { Task } from "./task.ts";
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
  /** Set when the issue itself was handed over, which GitHub can report in several ways at once. */
  handover?: Handover;
  /** The id of the run whose question this answers, and whose work it continues. */
  resumes?: string;
  /** The ids of later requests that were merged into it while it waited. */
  joined?: string[];
};

export type Handover = "opened" | "assigned" | `labeled ${string}`;

export type Actor = { kind: "person" | "familiar" | "operator" | "system"; name: string };
