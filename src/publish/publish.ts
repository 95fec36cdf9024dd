import type { Mirrors } from "../git/mirrors.ts";
import type { GitHubApp } from "../github/app.ts";
import { reviewReply } from "../github/comments.ts";
import { isTransient } from "../github/errors.ts";
import type { Log } from "../host/log.ts";
import type { FinishedRun } from "../store/run.ts";
import type { Store } from "../store/store.ts";
import { type Redact, redactData } from "../text/redactor.ts";
import { checkText, type Ending, replyText, statusText } from "./ending.ts";
import { landWork } from "./land.ts";
import { describeMemory, waitingTexts } from "./memory-text.ts";
import type { Progress } from "./progress.ts";

type Needs = {
  github: GitHubApp;
  mirrors: Mirrors;
  store: Store;
  progress: Progress;
  scratch: string;
  redact: Redact;
  log: Log;
};

/** After this many failures, which take about half a minute, the thread is told of the delay. */
const FAILURES_BEFORE_NOTICE = 6;

/** Publishes a run's stored outcome, then lets its thread move on. Each step is safe to repeat. */
export function createPublisher(needs: Needs) {
  const { github, store, progress, redact, log } = needs;

  return async ({ id }: { id: string }, failures: number): Promise<void> => {
    const run = await store.runs.get(id);
    if (run?.state === "publishing") {
      if (failures === FAILURES_BEFORE_NOTICE) await progress.delayed(run);
      await publish(run);
      await store.runs.close(id);
    }
    if (run) await store.threads.advance(run.thread);
  };

  async function publish(run: FinishedRun): Promise<void> {
    const landing = run.landing ?? redactData(await landWork(run, needs), redact);
    await store.runs.recordLanding(run.id, landing);
    if (landing.kind !== "kept") await store.bundles.remove(run);

    const ending = { run, landing, name: progress.nameOf(run) };
    const replies = await reply(ending);
    const start = run.target?.kind === "new_pull_request" ? undefined : run.target?.start;
    const commit = landing.kind === "opened" ? landing.head : start;
    await unlessRefused(run, "check run", progress.setCheck(run, { commit, ...checkText(ending) }));
    const memory = describeMemory(run, await waitingTexts(run, store.memories));
    await unlessRefused(
      run,
      "status comment",
      progress.setStatus(run, statusText(ending, { replies, memory })),
    );
    log.info({ run: run.id, landing: landing.kind }, "Published a run");
  }

  /** Replies once in each review thread, and returns the replies' addresses. */
  async function reply(ending: Ending): Promise<string[]> {
    const { id, task, thread, outcome } = ending.run;
    if (
      task.kind !== "address_review_comment" ||
      outcome.status === "cancelled" ||
      outcome.status === "failed"
    )
      return [];

    const client = github.client(thread.repo);
    const body = replyText(ending);
    const urls: string[] = [];
    for (const rootId of new Set(task.comments.map(({ rootId }) => rootId))) {
      const marker = `${id}:reply:${rootId}`;
      const write = store.writes.once(
        marker,
        reviewReply(client, rootId, { marker, number: thread.number, body }),
      );
      const written = await unlessRefused(ending.run, "reply", write);
      if (written) urls.push(written.url);
    }
    return urls;
  }

  /** What GitHub will never take, as on a deleted thread, must not keep the rest from being published. */
  async function unlessRefused<T>(run: FinishedRun, what: string, write: Promise<T>): Promise<T | undefined> {
    try {
      return await write;
    } catch (err) {
      if (isTransient(err)) throw err;
      log.error({ run: run.id, err }, `GitHub refused a run's ${what}`);
      return undefined;
    }
  }
}
