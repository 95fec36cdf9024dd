import type { Redis } from "ioredis";
import { currentTrace, inTrace, type Tracer } from "../host/tracing.ts";
import { addCancellation, type Cancellation, findCancellation } from "../run/cancellation.ts";
import {
  type Admission,
  admit,
  dequeue,
  EMPTY_INBOX,
  type Inbox,
  type InboxEntry,
  readmit,
} from "../run/inbox.ts";
import { requestOf } from "../run/lifecycle.ts";
import { inboxKeyOf, threadOf } from "../run/origin.ts";
import { isComplete } from "../run/outcome.ts";
import { type Request, spanOptionsOf } from "../run/request.ts";
import { isSettled, type Run, type SettledRun } from "../run/run.ts";
import { Documents } from "./documents.ts";
import type { Installations } from "./installations.ts";
import { inboxTopic, notifyCommand } from "./notifications.ts";
import type { Queues } from "./queues.ts";
import type { Runs } from "./runs.ts";

type Parts = { runs: Runs; queues: Queues; installations: Installations; tracer?: Tracer };

/** Keeps the runs of each origin in order, one at a time. `key` is from `inboxKeyOf`. Every method is safe to repeat. */
export class Inboxes {
  readonly #inboxes: Documents<Inbox>;
  readonly #cancellations: Documents<Cancellation[]>;
  readonly #runs: Runs;
  readonly #queues: Queues;
  readonly #installations: Installations;
  readonly #tracer?: Tracer;

  constructor(redis: Redis, { runs, queues, installations, tracer }: Parts) {
    this.#tracer = tracer;
    this.#inboxes = new Documents<Inbox>(redis, "inbox", {
      effectsOf: (before, after, key) =>
        (after.steering?.length ?? 0) > (before?.steering?.length ?? 0)
          ? [notifyCommand(inboxTopic(key))]
          : [],
    });
    this.#cancellations = new Documents(redis, "withdrawals", {
      effectsOf: (_before, _after, key) => [notifyCommand(inboxTopic(key))],
    });
    this.#runs = runs;
    this.#queues = queues;
    this.#installations = installations;
  }

  async get(key: string): Promise<Inbox> {
    return (await this.#inboxes.get(key)) ?? EMPTY_INBOX;
  }

  /** The inbox's runs that have ended, oldest first. */
  async history(key: string): Promise<SettledRun[]> {
    return (await this.#runs.getAll((await this.get(key)).history)).filter(isSettled);
  }

  /** The inbox's runs that have ended, and then those that are under way or waiting. */
  async allRuns(key: string): Promise<Run[]> {
    const { history, requests } = await this.get(key);
    return this.#runs.getAll([...new Set([...history, ...requests.map(({ id }) => id)])]);
  }

  submit(request: Request): Promise<Admission["kind"]> {
    const options = { ...spanOptionsOf(request), parent: currentTrace() };
    return inTrace(this.#tracer, "request", options, () =>
      this.#submit({ ...request, trace: currentTrace() }),
    );
  }

  async #submit(request: Request): Promise<Admission["kind"]> {
    const kind = (await this.#runs.get(request.id)) ? "known" : await this.#admit(request);
    if (kind === "added") {
      await this.#runs.ensure(request);
      if (threadOf(request)) await this.#queues.addNotice(request);
    }
    await this.advance(inboxKeyOf(request));
    return kind;
  }

  /** Says whether the harness of `run`, which must be the inbox's active one, takes messages now. */
  async setListening(run: Run, isListening: boolean): Promise<void> {
    await this.#inboxes.update(inboxKeyOf(run), (inbox) =>
      inbox?.requests[0]?.id === run.id
        ? { ...inbox, listener: isListening ? run.id : undefined }
        : undefined,
    );
  }

  /** A maintainer has written, so failing checks get their tries again. */
  async allowCheckFixes(key: string): Promise<void> {
    await this.#inboxes.update(key, (inbox) => (inbox?.checkFixes ? { ...inbox, checkFixes: 0 } : undefined));
  }

  /** Stores a cancellation, and says how many of the inbox's runs it covers. */
  async cancel(key: string, cancellation: Cancellation): Promise<number> {
    await this.#cancellations.update(key, (cancellations = []) =>
      addCancellation(cancellations, cancellation),
    );
    const { requests } = await this.get(key);
    await this.advance(key);
    for (const run of await this.history(key))
      if (findCancellation(run, [cancellation])) await this.#runs.unlistAsOpen(run);
    return requests.filter((request) => findCancellation(request, [cancellation])).length;
  }

  /** Why a request was cancelled, if it was. */
  async cancellationOf(request: Request): Promise<string | undefined> {
    const cancellations = await this.#cancellations.get(inboxKeyOf(request));
    return findCancellation(request, cancellations ?? [])?.reason;
  }

  async remove(key: string): Promise<void> {
    await this.#inboxes.remove(key);
    await this.#cancellations.remove(key);
  }

  /** Like `advance`, but first puts `run` back in its inbox if it has been released or discarded. */
  async resume(run: Run): Promise<void> {
    const key = inboxKeyOf(run);
    if (run.round > 0 && !isSettled(run))
      await this.#inboxes.update(key, (inbox = EMPTY_INBOX) =>
        readmit(inbox, { ...requestOf(run), round: run.round }),
      );
    await this.advance(key);
  }

  /** Like `resume`, for a run from a backup. That may have read its inbox before the run joined it. */
  async restore(run: Run): Promise<void> {
    const key = inboxKeyOf(run);
    await this.#installations.addRun(run);
    if (!isSettled(run))
      await this.#inboxes.update(key, (inbox = EMPTY_INBOX) =>
        readmit(inbox, { ...requestOf(run), round: run.round }),
      );
    await this.advance(key);
  }

  /** Queues the next step of each of the inbox's runs. Whoever changes a run's state calls this afterwards. */
  async advance(key: string): Promise<void> {
    const { requests } = await this.get(key);
    for (const [position, entry] of requests.entries()) {
      const run = await this.#runFor(entry);
      if (!run) return;
      if (isSettled(run)) {
        const failedAt = run.outcome.status === "failed" ? Date.now() : undefined;
        // Work that failed or was cancelled has dealt with nothing.
        const steered = isComplete(run.outcome) || run.state === "question" ? run.outcome.steered : [];
        // What it went on from is closed now. Only a plan can be open again, after a failure.
        const isFinal = run.state !== "failed" && run.state !== "cancelled";
        const resumed = run.resumes && isFinal && (await this.#runs.get(run.resumes));
        if (resumed) await this.#runs.unlistAsOpen(resumed);
        await this.#inboxes.update(key, (inbox) => inbox && dequeue(inbox, run, { failedAt, steered }));
        // Read the inbox again: until now, the next request could still grow.
        return this.advance(key);
      }
      const isFirst = position === 0;
      // A run with nothing to push need not wait its turn to say so.
      if (run.state === "publishing" && (isFirst || !run.candidate)) await this.#queues.addPublication(run);
      if (run.state === "queued" && isFirst)
        await this.#queues.addRun(run, await this.#runs.countQueued(run.repository.installationId));
    }
  }

  /** An entry's run, with any cancellation applied. A cancelled run that has no worker is ended here. */
  async #runFor({ round: _, ...request }: InboxEntry): Promise<Run | undefined> {
    await this.#runs.ensure(request);
    const reason = await this.cancellationOf(request);
    const withdrawn =
      reason !== undefined && (await this.#runs.apply(request.id, { type: "withdrawn", reason }));
    if (!withdrawn) return this.#runs.get(request.id);
    // Its job may be waiting for a slot, and would otherwise linger in the queue.
    await this.#queues.promoteRun(withdrawn);
    return withdrawn;
  }

  async #admit(request: Request): Promise<Admission["kind"]> {
    await this.#installations.addRun(request);
    const key = inboxKeyOf(request);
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
