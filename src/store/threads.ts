import type { Redis } from "ioredis";
import { addCancellation, type Cancellation, findCancellation } from "../run/cancellation.ts";
import { type Admission, admit, dequeue, EMPTY_INBOX, type Inbox } from "../run/inbox.ts";
import type { FinishedRun, Request } from "../run/run.ts";
import { type Thread, type ThreadAddress, threadKey } from "../run/trigger.ts";
import { Documents } from "./documents.ts";
import type { Installations } from "./installations.ts";
import type { Queues } from "./queues.ts";
import type { Runs } from "./runs.ts";

/** Keeps the runs of each thread in order, one at a time. Every method is safe to repeat. */
export class Threads {
  readonly #inboxes: Documents<Inbox>;
  readonly #cancellations: Documents<Cancellation[]>;
  readonly #runs: Runs;
  readonly #queues: Queues;
  readonly #installations: Installations;

  constructor(
    redis: Redis,
    { runs, queues, installations }: { runs: Runs; queues: Queues; installations: Installations },
  ) {
    this.#installations = installations;
    this.#inboxes = new Documents(redis, "inbox");
    this.#cancellations = new Documents(redis, "withdrawals");
    this.#runs = runs;
    this.#queues = queues;
  }

  async submit(request: Request): Promise<Admission["kind"]> {
    const kind = (await this.#runs.get(request.id)) ? "known" : await this.#admit(request);
    if (kind === "added") {
      await this.#runs.enter(request, undefined);
      await this.#queues.addNotice(request);
    }
    await this.advance(request.thread);
    return kind;
  }

  /** Gives a run that was released its turn again. */
  async readmit({ id, familiar, actor, access, moment, thread, task, round }: Request): Promise<void> {
    await this.#inboxes.update(threadKey(thread), (inbox = EMPTY_INBOX) => {
      const request = { id, familiar, actor, access, moment, thread, task, round };
      const place = inbox.requests.findIndex((other) => other.id === id);
      return {
        ...inbox,
        requests: place === -1 ? [...inbox.requests, request] : inbox.requests.with(place, request),
      };
    });
    await this.advance(thread);
  }

  async inboxOf(thread: ThreadAddress): Promise<Inbox> {
    return (await this.#inboxes.get(threadKey(thread))) ?? EMPTY_INBOX;
  }

  /** The thread's runs that have ended, oldest first. */
  async historyOf(thread: ThreadAddress): Promise<FinishedRun[]> {
    const runs = await this.#runs.getAll((await this.inboxOf(thread)).history);
    return runs.filter((run) => run.state === "done");
  }

  /** A maintainer has spoken, so failing checks get their tries again. */
  async allowCheckFixes(thread: Thread): Promise<void> {
    await this.#inboxes.update(threadKey(thread), (inbox) =>
      inbox?.checkFixes ? { ...inbox, checkFixes: 0 } : undefined,
    );
  }

  /** Stores a cancellation, and says how many of the thread's runs it covers. */
  async cancel(thread: Thread, cancellation: Cancellation): Promise<number> {
    const key = threadKey(thread);
    await this.#cancellations.update(key, (cancellations = []) =>
      addCancellation(cancellations, cancellation),
    );
    const { requests } = await this.inboxOf(thread);
    await this.advance(thread);
    return requests.filter((request) => findCancellation(request, [cancellation])).length;
  }

  /** Why a request was cancelled, if it was. */
  async cancellationOf(request: Request): Promise<string | undefined> {
    const cancellations = await this.#cancellations.get(threadKey(request.thread));
    return findCancellation(request, cancellations ?? [])?.reason;
  }

  async remove(thread: Thread): Promise<void> {
    await this.#inboxes.remove(threadKey(thread));
    await this.#cancellations.remove(threadKey(thread));
  }

  /** Gives each of the thread's runs its next step. Whoever changes a run's state calls this afterwards. */
  async advance(thread: Thread): Promise<void> {
    const { requests } = await this.inboxOf(thread);
    for (const [place, request] of requests.entries()) {
      const run = await this.#runs.enter(request, await this.cancellationOf(request));
      if (run.state === "done") {
        const failedAt = run.outcome.status === "failed" ? Date.now() : undefined;
        await this.#inboxes.update(threadKey(thread), (inbox) => inbox && dequeue(inbox, run, failedAt));
        // Until now, the next request could still grow.
        return this.advance(thread);
      }
      // An ending with no work need not wait its turn.
      if (run.state === "publishing" && (place === 0 || !run.outcome.hasWork))
        await this.#queues.addPublication(run);
      if (run.state === "queued" && place === 0)
        await this.#queues.addRun(run, await this.#runs.countQueued(thread.repo.installationId));
    }
  }

  async #admit(request: Request): Promise<Admission["kind"]> {
    await this.#installations.addRun(request);
    const key = threadKey(request.thread);
    const cancellations = (await this.#cancellations.get(key)) ?? [];
    let kind: Admission["kind"] = "known";
    await this.#inboxes.update(key, (inbox = EMPTY_INBOX) => {
      const admission = admit(inbox, request, cancellations);
      kind = admission.kind;
      return admission.inbox;
    });
    return kind;
  }
}
