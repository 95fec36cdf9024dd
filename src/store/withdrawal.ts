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
};

type Coverable = Pick<Request, "familiar" | "moment"> & { task: Pick<Request["task"], "kind"> };

export function withdrawalOf(request: Coverable, withdrawals: Withdrawal[]): Withdrawal | undefined {
  return withdrawals.find(
    ({ moment, familiar = request.familiar, task = request.task.kind }) =>
      familiar === request.familiar && task === request.task.kind && isBefore(request.moment, moment),
  );
}

/** Keeps only the latest withdrawal of each scope, which covers all that the earlier ones did. */
export function addWithdrawal(withdrawals: Withdrawal[], added: Withdrawal): Withdrawal[] {
  const previous = withdrawals.find(
    ({ familiar, task }) => familiar === added.familiar && task === added.task,
  );
  if (previous && isBefore(added.moment, previous.moment)) return withdrawals;
  return [...withdrawals.filter((withdrawal) => withdrawal !== previous), added];
}
