import type { Request } from "./run.ts";
import { isBefore, type Moment } from "./trigger.ts";

/**
 * A stored cancellation. It covers the requests made on its thread before it, so it holds even when its
 * delivery overtakes theirs.
 */
export type Withdrawal = {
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
};

const SCOPE = ["familiar", "task", "actor", "run"] as const;
const KEPT = 200;

export function withdrawalOf(request: Request, withdrawals: Withdrawal[]): Withdrawal | undefined {
  const scope = {
    familiar: request.familiar,
    task: request.task.kind,
    actor: request.actor,
    run: request.id,
  };
  return withdrawals.find(
    (withdrawal) =>
      SCOPE.every((key) => (withdrawal[key] ?? scope[key]) === scope[key]) &&
      isBefore(request.moment, withdrawal.moment),
  );
}

/** Keeps only the latest withdrawal of each scope, which covers all that the earlier ones did. */
export function addWithdrawal(withdrawals: Withdrawal[], added: Withdrawal): Withdrawal[] {
  const previous = withdrawals.find((withdrawal) => SCOPE.every((key) => withdrawal[key] === added[key]));
  if (previous && isBefore(added.moment, previous.moment)) return withdrawals;
  return [...withdrawals.filter((withdrawal) => withdrawal !== previous), added].slice(-KEPT);
}
