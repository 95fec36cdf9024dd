import type { Request } from "./request.ts";
import { isBefore, type Moment } from "./trigger.ts";

/**
 * A stored cancellation. It covers the requests that reached its inbox before it, so it holds even when its
 * delivery overtakes theirs.
 */
export type Cancellation = {
  moment: Moment;
  /** For the status comment. */
  reason: string;
  /** Without one, it covers every familiar. */
  familiar?: string;
  /** Without one, it covers every kind of task. */
  task?: Request["task"]["kind"];
  /** Without one, it covers everyone's requests. */
  actor?: string;
  /** With one, it covers only that run. */
  run?: string;
  /** The runs for which it came too late. They are published, even if their branch moves and they go back to a worker. */
  except?: string[];
};

const SCOPE = ["familiar", "task", "actor", "run"] as const;
const KEPT = 200;

export function findCancellation(request: Request, cancellations: Cancellation[]): Cancellation | undefined {
  const scope = {
    familiar: request.familiar,
    task: request.task.kind,
    actor: request.actor,
    run: request.id,
  };
  return cancellations.find(
    (cancellation) =>
      SCOPE.every((key) => (cancellation[key] ?? scope[key]) === scope[key]) &&
      !cancellation.except?.includes(request.id) &&
      isBefore(request.moment, cancellation.moment),
  );
}

/** Keeps only the latest cancellation of each scope, which covers all that the earlier ones did. */
export function addCancellation(cancellations: Cancellation[], added: Cancellation): Cancellation[] {
  const previous = cancellations.find((cancellation) =>
    SCOPE.every((key) => cancellation[key] === added[key]),
  );
  if (previous && isBefore(added.moment, previous.moment)) return cancellations;
  return [...cancellations.filter((cancellation) => cancellation !== previous), added].slice(-KEPT);
}
