import type { Redis } from "ioredis";
import { Documents } from "./documents.ts";
import { admit, discharge, EMPTY_INBOX, type Inbox } from "./inbox.ts";
import type { Installations } from "./installations.ts";
import type { Queues } from "./queues.ts";
import type { Request } from "./run.ts";
import type { Runs } from "./runs.ts";
import { type Thread, threadKey } from "./trigger.ts";
import { addWithdrawal, type Withdrawal, withdrawalOf } from "./withdrawal.ts";

/** Keeps the runs of each thread in order, one at a time. Every method is safe to repeat. */
export class Threads {
  readonly #inboxes: Documents<Inbox>;
  readonly #withdrawals: Documents<Withdrawal[]>;
  readonly #runs: Runs;
  readonly #queues: Queues;
  readonly #installations: Installations;

  constructor(
    redis: Redis,
    { runs, queues, installations }: { runs: Runs; queues: Queues; installations: Installations },
  ) {
    this.#installations = installations;
    this.#inboxes = new Documents(redis, "inbox");
    this.#withdrawals = new Documents(redis, "withdrawals");
    this.#runs = runs;
    this.#queues = queues;
  }

  async submit(request: Request): Promise<"accepted" | "full"> {
    if (!(await this.#runs.get(request.id))) {
      await this.#installations.addRun(request);
      const key = threadKey(request.thread);
      const withdrawals = (await this.#withdrawals.get(key)) ?? [];
      const admitted = await this.#inboxes.update(key, (inbox = EMPTY_INBOX) =>
        admit(inbox, request, withdrawals),
      );
      if (!admitted) return "full";
    }
    await this.advance(request.thread);
    return "accepted";
  }

  /** Stores a cancellation, and says how many of the thread's runs it covers. */
  async withdraw(thread: Thread, withdrawal: Withdrawal): Promise<number> {
    const key = threadKey(thread);
    await this.#withdrawals.update(key, (withdrawals = []) => addWithdrawal(withdrawals, withdrawal));
    const { requests } = (await this.#inboxes.get(key)) ?? EMPTY_INBOX;
    await this.advance(thread);
    return requests.filter((request) => withdrawalOf(request, [withdrawal])).length;
  }

  /** Why a request was cancelled, if it was. */
  async cancellationOf(request: Request): Promise<string | undefined> {
    const withdrawals = await this.#withdrawals.get(threadKey(request.thread));
    return withdrawalOf(request, withdrawals ?? [])?.reason;
  }

  async remove(thread: Thread): Promise<void> {
    await this.#inboxes.remove(threadKey(thread));
    await this.#withdrawals.remove(threadKey(thread));
  }

  /** Gives each of the thread's runs its next step. Whoever changes a run's state calls this afterwards. */
  async advance(thread: Thread): Promise<void> {
    const key = threadKey(thread);
    const { requests } = (await this.#inboxes.get(key)) ?? EMPTY_INBOX;
    let isFirst = true;
    for (const request of requests) {
      const cancellation = await this.cancellationOf(request);
      const run = await this.#runs.enter(request, cancellation);
      const { id, state } = run;
      if (run.state === "done") {
        const failedAt = run.outcome.status === "failed" ? Date.now() : undefined;
        await this.#inboxes.update(key, (inbox) => inbox && discharge(inbox, id, failedAt));
        continue;
      }
      if (state === "publishing") await this.#queues.addPublication(id);
      else if (isFirst) await this.#queues.addRun(id);
      isFirst = false;
    }
  }
}
