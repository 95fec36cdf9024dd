import type { Deps } from "../deps.ts";
import { editReply, type Message, reviewReply } from "../github/comments.ts";
import { review } from "../github/reviews.ts";
import { DISK_IS_FULL, isDiskFull } from "../host/full-disk.ts";
import { classify } from "../run/errors.ts";
import type { FinishedRun, Run } from "../run/run.ts";
import type { RunJob, Tries } from "../store/queues.ts";
import { count } from "../text/plain.ts";
import { redactData } from "../text/redactor.ts";
import { landWork } from "./candidate.ts";
import { checkText, type Ending, type Posted, replyText, statusText } from "./render/ending.ts";
import { describeMemory, waitingTexts } from "./render/memory.ts";
import { reviewDrafts } from "./render/review.ts";

/** After this many failures, which take about half a minute, the thread is told of the delay. */
const FAILURES_BEFORE_NOTICE = 6;

/** Publishes a run's stored outcome, then lets its thread move on. Each step is safe to repeat. */
export function createPublisher(deps: Deps) {
  const { github, store, progress, redact, log } = deps;

  return async ({ id, isNotice, round }: RunJob, { failures }: Tries): Promise<void> => {
    const run = await store.runs.get(id);
    if (!run) return;
    if (isNotice) return run.state === "queued" ? progress.queued(run, await whyWaiting(run)) : undefined;

    if (run.state === "publishing" && run.round === round) {
      if (failures === FAILURES_BEFORE_NOTICE) await progress.delayed(run);
      await publish(run);
    }
    await store.threads.advance(run.thread);
  };

  async function whyWaiting(run: Run): Promise<string> {
    const ahead = (await store.threads.inboxOf(run.thread)).requests.findIndex(({ id }) => id === run.id);
    if (ahead > 0) return `It waits for ${count(ahead, "earlier request")} on this thread.`;
    if (await isDiskFull(deps.scratch)) return DISK_IS_FULL;
    const limit = await store.quotas.reachedLimit(run);
    return limit === undefined
      ? "It waits for a free worker."
      : `It waits because the installation may have ${count(limit, "run")} at once. That is \`limits.concurrent_runs\` in the policy.`;
  }

  async function publish(run: FinishedRun): Promise<void> {
    const voice = progress.voiceOf(run);
    const landing = run.landing ?? redactData(await landWork(run, voice, deps), redact);
    if (landing.kind === "moved") return store.runs.sendBack(run);
    await store.runs.recordLanding(run, landing);
    if (!(await store.runs.isCurrent(run))) return;
    if (landing.kind !== "kept") await store.bundles.remove(run);

    const ending = { run, landing, voice };
    if (landing.kind === "opened") await askForReview(run, landing.pullRequest.number);
    const posted = await post(ending);
    const start = run.target?.kind === "new_pull_request" ? undefined : run.target?.start;
    const commit = landing.kind === "opened" ? landing.head : start;
    const check = checkText(ending, posted);
    await unlessRefused(run, "check run", progress.setCheck(run, { commit, ...check }));
    // A pull request shows only the checks of its latest commit.
    if (landing.kind === "pushed")
      await unlessRefused(
        run,
        "check run",
        progress.setCheck(run, { ...check, commit: landing.head }, "pushed"),
      );
    const memory = describeMemory(run, await waitingTexts(run, store.memories));
    await unlessRefused(run, "status comment", progress.setStatus(run, statusText(ending, posted, memory)));
    await Promise.all([store.runs.close(run), store.queues.removeNotice(run)]);
    log.info({ run: run.id, landing: landing.kind }, "Published a run");
  }

  /** Asking twice for the same reviewer changes nothing. */
  async function askForReview(run: FinishedRun, pull_number: number): Promise<void> {
    const { octokit, where } = github.client(run.thread.repo);
    if (run.access.userId)
      await unlessRefused(
        run,
        "reviewer",
        octokit.pulls.requestReviewers({ ...where, pull_number, reviewers: [run.actor] }),
      );
  }

  /** The review, or one reply in each review thread. */
  async function post(ending: Ending): Promise<Posted> {
    const { run, voice } = ending;
    const {
      id,
      task,
      thread: { repo, number },
      outcome,
      target,
    } = run;
    const client = github.client(repo);
    const posted: Posted = { replies: [], hasSummary: false };
    if (outcome.status === "cancelled" || outcome.status === "failed" || !target) return posted;

    if (task.kind === "review" && outcome.status !== "question") {
      const marker = `${id}:review`;
      const write = review(client, { marker, number, commit: target.start }, reviewDrafts(run, voice));
      const written = await unlessRefused(run, "review", store.writes.once(marker, write));
      return { ...posted, review: written?.url, hasSummary: written !== undefined };
    }

    const comments = "comments" in task ? task.comments : [];
    for (const rootId of new Set(comments.map(({ rootId }) => rootId))) {
      const ids = [
        rootId,
        ...comments.filter((comment) => comment.rootId === rootId).map((comment) => comment.id),
      ];
      const own =
        outcome.status === "question"
          ? undefined
          : outcome.replies?.find(({ comment_id }) => ids.includes(comment_id));
      const marker = `${id}:reply:${rootId}`;
      const message = { marker, number, body: replyText(ending, own?.body ?? outcome.text) };
      const written = await unlessRefused(run, "reply", reply(rootId, message, run));
      if (written) posted.replies.push(written.url);
      posted.hasSummary ||= written !== undefined && !own;
    }
    return posted;
  }

  /** After a release, the reply that said "held" is brought up to date. */
  async function reply(rootId: number, message: Message, { thread, releasedBy }: FinishedRun) {
    const client = github.client(thread.repo);
    const written = await store.writes.once(message.marker, reviewReply(client, rootId, message));
    if (releasedBy && !written.isNew) await editReply(client, written.id, message);
    return written;
  }

  /** What GitHub will never take, as on a deleted thread, must not keep the rest from being published. */
  async function unlessRefused<T>(run: FinishedRun, what: string, write: Promise<T>): Promise<T | undefined> {
    try {
      return await write;
    } catch (err) {
      if (classify(err) !== "fail") throw err;
      log.error({ run: run.id, err }, `GitHub refused a run's ${what}`);
      return undefined;
    }
  }
}
