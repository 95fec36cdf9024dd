import { isSameKey } from "../config/memory-keys.ts";
import type { Deps } from "../deps.ts";
import { editReply, reviewReplyWrite } from "../github/comments.ts";
import { reviewWrite } from "../github/reviews.ts";
import { isAtPullRequest } from "../review/plan.ts";
import { classify } from "../run/errors.ts";
import { pullNumberOf, threadOf } from "../run/origin.ts";
import { isComplete } from "../run/outcome.ts";
import { isPushed, type PublishResult } from "../run/publish-result.ts";
import type { EndedRun } from "../run/run.ts";
import { commentsOf, isReview } from "../run/task.ts";
import { repoNamespace } from "../store/memory-records.ts";
import type { Tries } from "../store/queues.ts";
import { hasEdits } from "./edits.ts";
import { reportFailingSchedule } from "./failing-schedule.ts";
import { bylineOf, type ProgressDeps, setCheck, setStatus } from "./progress.ts";
import { tendPullRequest } from "./pull-request-upkeep.ts";
import { checkText, type Ending, type Posted, replyText, statusText } from "./render/ending.ts";
import { annotationsOf } from "./render/evidence.ts";
import { withFileLinks } from "./render/file-links.ts";
import { describeMemory, type ProposedText } from "./render/memory.ts";
import { reviewDrafts } from "./render/review.ts";

/** Gives a write's result, or `undefined` if GitHub will never take it. */
type UnlessRefused = <T>(what: string, write: Promise<T>) => Promise<T | undefined>;

/** Tells people how a run ended: in a review or replies, in its checks, and last in its status comment. */
export async function reportEnding(
  run: EndedRun,
  result: PublishResult,
  tries: Tries,
  deps: ProgressDeps,
): Promise<void> {
  // One write that is refused, as on a deleted thread, must not stop the others.
  const unlessRefused: UnlessRefused = (what, write) =>
    write.catch((err) => {
      if (classify(err, tries.unexpectedErrors) !== "fail") throw err;
      deps.log.error({ run: run.id, err }, `GitHub refused a run's ${what}`);
      return undefined;
    });
  const linked = withFileLinks(run, isPushed(result) ? result.head : undefined);
  const edits = await unlessRefused("pull request's upkeep", tendPullRequest(linked, result, deps));
  const refusedEdits =
    result.kind !== "opened" && hasEdits(run)
      ? ["GitHub refused to change the pull request's title or description."]
      : [];
  const ending = { run: linked, result, edits: edits ?? refusedEdits, byline: bylineOf(run, deps) };
  const posted = await postOnPullRequest(ending, unlessRefused, deps);

  const check = checkText(ending, posted);
  const target = run.inputs?.target;
  const start = threadOf(run) && target?.kind !== "new_pull_request" ? target?.start : undefined;
  const annotated = { ...check, annotations: annotationsOf(run.outcome.evidence) };
  const isOnlyCheck = result.kind === "opened" && pullNumberOf(run) === undefined;
  const first = {
    ...(isOnlyCheck || run.task.kind === "verify" ? annotated : check),
    commit: isOnlyCheck ? result.head : start,
  };
  await unlessRefused("check run", setCheck(run, first, deps));
  // A pull request shows only the checks of its latest commit.
  if (isPushed(result) && !isOnlyCheck)
    await unlessRefused(
      "check run",
      setCheck(run, { ...annotated, commit: result.head, role: "pushed" }, deps),
    );

  await unlessRefused("issue", reportFailingSchedule(ending, deps));
  const memory = describeMemory(run, await pendingTextsOf(run, deps));
  await unlessRefused("status comment", setStatus(run, statusText(ending, posted, memory), deps));
}

/** Posts any review, and one reply in each review thread that the run was asked about. */
async function postOnPullRequest(
  ending: Ending,
  unlessRefused: UnlessRefused,
  { github, store }: ProgressDeps,
): Promise<Posted> {
  const { run, byline } = ending;
  const { id, task, outcome, inputs } = run;
  const number = pullNumberOf(run);
  if (outcome.status === "cancelled" || outcome.status === "failed" || !inputs || number === undefined)
    return { replies: [], hasSummary: false };
  const client = github.client(run.repository);

  const posted: Posted = { replies: [], hasSummary: false };
  if (isReview(run) && isComplete(outcome) && isAtPullRequest(run, inputs.target)) {
    const marker = `${id}:review`;
    const write = reviewWrite(
      client,
      { marker, number, commit: inputs.target.start },
      reviewDrafts(run, byline),
    );
    const written = await unlessRefused("review", store.writes.once(marker, write));
    posted.review = written?.url;
    posted.hasSummary = written !== undefined;
  }

  const comments = commentsOf(task);
  for (const rootId of new Set(comments.map(({ rootId }) => rootId))) {
    const ids = [rootId, ...comments.filter((each) => each.rootId === rootId).map((each) => each.id)];
    const own = isComplete(outcome)
      ? outcome.replies?.find(({ comment_id }) => ids.includes(comment_id))
      : undefined;
    const message = {
      marker: `${id}:reply:${rootId}`,
      number,
      body: replyText(ending, own?.body ?? outcome.text),
    };
    const written = await unlessRefused(
      "reply",
      store.writes.once(message.marker, reviewReplyWrite(client, rootId, message)),
    );
    if (!written) continue;
    // A reply that said "held" is brought up to date.
    if (run.timeline.some(({ state }) => state === "held") && !written.isNew)
      await unlessRefused("reply", editReply(client, written.id, message));
    posted.replies.push(written.url);
    posted.hasSummary ||= !own;
  }
  return posted;
}

/** The texts of the run's proposals that await approval, by id. Only the repository's own may be shown on its threads. */
async function pendingTextsOf(
  { repository, outcome }: EndedRun,
  { store }: Deps<"store">,
): Promise<Map<string, ProposedText>> {
  const ids = outcome.memory?.proposals.flatMap(({ pendingId }) => pendingId ?? []) ?? [];
  if (ids.length === 0) return new Map();
  const { entries } = await store.memories.read(repoNamespace(repository));
  const approvedAs = (key: string) =>
    entries.find((entry) => entry.approved && isSameKey(entry.key, key))?.text;
  return new Map(
    entries
      .filter(({ id }) => ids.includes(id))
      .map(({ id, key, text }) => [id, { text, replaces: approvedAs(key) }]),
  );
}
