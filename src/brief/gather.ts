import { createHash } from "node:crypto";
import type { Deps } from "../deps.ts";
import { issueOfBranch } from "../git/branch-names.ts";
import type { RepoClient } from "../github/app.ts";
import {
  describeThread,
  listComments,
  listReviews,
  listUnresolved,
  type Post,
  readComment,
  readIssue,
  readRelatives,
} from "../github/conversation.ts";
import type { RepoHandles } from "../github/repositories.ts";
import { lookUpAccess } from "../github/trust.ts";
import { isMarked } from "../github/writes.ts";
import type { Source, Target } from "../run/inputs.ts";
import { inboxKeyOf, pullNumberOf, requestTextOf, threadOf } from "../run/origin.ts";
import { isPushed } from "../run/publish-result.ts";
import type { Run, SettledRun } from "../run/run.ts";
import { commentsOf, describeRequest, TASKS } from "../run/task.ts";
import { type Author, type Thread, threadKey } from "../run/thread.ts";
import { stripHidden } from "../text/hidden.ts";
import { cut } from "../text/markdown.ts";
import { attachmentsIn } from "./attachments.ts";
import { checkPieces } from "./checks.ts";
import type { Gathered, Piece } from "./context.ts";
import { permalinkPieces } from "./permalinks.ts";
import { type Home, issuesClosedBy, referencesIn } from "./references.ts";
import { templatePieces } from "./template.ts";

const MAX_LINKED = 5;
const MAX_DISCUSSIONS = 3;
/** Each costs a request. Past this many, the earliest authors count as outsiders. */
const MAX_AUTHORS = 50;
/** Outsiders can write any amount. Only their newest texts are parsed, up to several times what the context holds. */
const OUTSIDER_CHARACTERS = 600_000;

type Located = Post & { section: Piece["section"] };
type Rated = Located & { trust: Source["trust"] };

/** Fetches all that may go into a run's context, from its own repository only. */
export async function gather(
  { run, target, names }: { run: Run; target: Target; names: Home["names"] },
  handles: RepoHandles,
  deps: Deps<"github" | "store" | "redact" | "redactRequest">,
): Promise<Gathered> {
  const { site } = deps.github;
  const thread = threadOf(run);
  const { client, repository } = handles;
  const { login: bot } = await client.bot();
  const pull = pullNumberOf(run) ?? (target.kind === "pull_request" ? target.pullRequest.number : undefined);
  const fixedIssue = thread?.author?.login === bot ? issueOfBranch(target.branch) : undefined;
  const related = [fixedIssue, pull].flatMap((number) =>
    number ? threadKey({ repo: repository, number }) : [],
  );
  const commentsOn = thread?.number ?? pull;

  const home = { site, names };
  const closed = thread?.kind === "pull_request" ? issuesClosedBy(thread.body, home) : [];

  const [comments, reviews, reviewThreads, linked, discussed, checks, template, attachments, histories] =
    await Promise.all([
      commentsOn ? listComments(client, commentsOn) : [],
      pull ? listReviews(client, pull) : [],
      pull
        ? listUnresolved(
            client,
            pull,
            commentsOf(run.task).map(({ rootId }) => rootId),
          )
        : [],
      readLinked(run, { thread, fixedIssue, home }, client),
      readDiscussions([fixedIssue ?? [], closed].flat(), client),
      pull ? checkPieces({ run, target }, handles, deps) : [],
      pull ? [] : templatePieces(handles),
      thread ? attachmentsOfDescription(thread, client, site) : [],
      Promise.all([...new Set([inboxKeyOf(run), ...related])].map((key) => deps.store.inboxes.history(key))),
    ]);

  // What we wrote on the thread ourselves is among the earlier runs.
  const isWanted = ({ author, body, isHidden }: Post) =>
    !isHidden && !(author?.login === bot && isMarked(body));
  const conversation = [...comments, ...reviews].filter(isWanted).sort((a, b) => a.writtenAt - b.writtenAt);
  const remarks = [
    ...inSection("linked", linked),
    ...inSection("discussion", discussed.filter(isWanted)),
    ...inSection("conversation", conversation),
    ...inSection("threads", reviewThreads),
  ].filter(({ body }) => body !== "");

  const trustOf = await lookUpTrust(run, handles, [
    thread?.author ?? null,
    ...remarks.toReversed().map(({ author }) => author),
  ]);
  const rated = remarks.map((remark): Rated => ({ ...remark, trust: trustOf(remark.author) }));
  const seen = rated.filter(
    ({ trust, changedAt }) => trust !== "external" || changedAt <= run.moment.happenedAt,
  );
  const read = withoutOldestOfOutsiders(seen);

  const earlier = histories
    .flat()
    .filter(({ id }) => id !== run.id)
    .sort((a, b) => a.moment.receivedAt - b.moment.receivedAt);
  const inherits = earlier.flatMap(outsidersOf);
  const pieces = read.map(({ section, what, author, trust, body, html, hunk, writtenAt }): Piece => {
    const text = deps.redactRequest.markdown(stripHidden(body));
    const piece = {
      ...sourceOf(what, author, trust, text),
      section,
      text,
      hunk: hunk && deps.redactRequest.code(hunk),
      // A bot's images are badges and charts.
      attachments: trust === "bot" ? [] : attachmentsIn(text, html, site),
      at: writtenAt,
    };
    return author?.login === bot ? { ...piece, inherits } : piece;
  });
  return {
    thread,
    baseBranch: target.baseBranch,
    attachments,
    description:
      thread && sourceOf(`#${thread.number}`, thread.author, trustOf(thread.author), describeThread(thread)),
    pieces: [
      ...pieces,
      ...earlier.flatMap(runPiece),
      ...checks,
      ...template,
      ...(await permalinkPieces(requestTextOf(run), target, handles)),
    ],
    unseen: rated.length - seen.length,
    unread: seen.length - read.length,
    // A familiar's branch and its description were written after reading these, whether or not they are quoted.
    inherited: earlier
      .filter(({ id, result }) => id === run.resumes || isPushed(result))
      .flatMap(outsidersOf),
  };
}

function inSection(section: Piece["section"], remarks: Post[]): Located[] {
  return remarks.map((remark) => ({ ...remark, section }));
}

function withoutOldestOfOutsiders(remarks: Rated[]): Rated[] {
  const newestFirst = remarks
    .filter(({ trust }) => trust === "external")
    .sort((a, b) => b.writtenAt - a.writtenAt);
  const dropped = new Set<Rated>();
  let total = 0;
  for (const remark of newestFirst) {
    total += remark.body.length;
    if (total > OUTSIDER_CHARACTERS) dropped.add(remark);
  }
  return remarks.filter((remark) => !dropped.has(remark));
}

function outsidersOf({ inputs }: Run): Source[] {
  return inputs?.sources.filter(({ trust }) => trust === "external") ?? [];
}

/** The issues that the request and its thread refer to, and any comment that they link to there. */
async function readLinked(
  { task }: Run,
  { thread, fixedIssue, home }: { thread?: Thread; fixedIssue?: number; home: Home },
  client: RepoClient,
): Promise<Post[]> {
  const references = [describeRequest(task), thread ? describeThread(thread) : ""]
    .flatMap((text) => referencesIn(text, home))
    .filter(({ number }) => number !== thread?.number);
  const firstOf = (ids: (number | undefined)[]) =>
    [...new Set(ids)].filter((id) => id !== undefined).slice(0, MAX_LINKED);
  const posts = await Promise.all([
    thread?.kind === "issue" ? readRelatives(client, thread.number) : [],
    ...firstOf([fixedIssue, ...references.map(({ number }) => number)]).map((number) =>
      readIssue(client, number),
    ),
    ...firstOf(references.map(({ commentId }) => commentId)).map((id) => readComment(client, id)),
  ]);
  return posts.flat().filter((post) => post !== undefined);
}

/** The comments on the issues that a pull request fixes. */
async function readDiscussions(issues: number[], client: RepoClient): Promise<Post[]> {
  const read = async (number: number) => {
    // This also tells that it is still in this repository.
    const comments = (await readIssue(client, number)) ? await listComments(client, number) : [];
    return comments.map((comment) => ({ ...comment, what: `Comment on #${number}` }));
  };
  return (await Promise.all([...new Set(issues)].slice(0, MAX_DISCUSSIONS).map(read))).flat();
}

/** The attachments of the description as it was at the time of the request. Only their signed addresses are fetched anew. */
async function attachmentsOfDescription({ body, number }: Thread, client: RepoClient, site: URL) {
  const unsigned = attachmentsIn(body, "", site);
  if (!unsigned.some(({ source }) => source)) return unsigned;
  return attachmentsIn(body, (await readIssue(client, number))?.html ?? "", site);
}

/** Asks GitHub about each of the first `authors` once, and returns a function that gives any author's trust. */
async function lookUpTrust(run: Run, { client, repository }: RepoHandles, authors: Author[]) {
  const people = new Set(authors.flatMap((author) => (author && !author.isBot ? author.login : [])));
  // The run's own access is the requester's, unless it was lowered for an answer or a retry.
  const isRequester = (login: string) => login === run.actor && !run.resumes && !run.actorKind;
  const lookUp = async (login: string) =>
    [login, isRequester(login) ? run.access : await lookUpAccess(client, repository, login)] as const;
  const known = new Map(await Promise.all([...people].slice(0, MAX_AUTHORS).map(lookUp)));
  return (author: Author): Source["trust"] =>
    author?.isBot ? "bot" : (known.get(author?.login ?? "")?.trust ?? "external");
}

function sourceOf(what: string, author: Author, trust: Source["trust"], text: string): Source {
  const digest =
    trust === "external" ? createHash("sha256").update(text.replace(/\s+/g, "")).digest("hex") : undefined;
  return { what, author: author?.login ?? "ghost", trust, digest };
}

function runPiece(run: SettledRun): Piece[] {
  const { id, familiar, task, actor, outcome, result, timeline } = run;
  if (outcome.status === "cancelled") return [];
  const pushed = isPushed(result) ? result.head : "nothing";
  const what = `Run ${id} (${TASKS[task.kind].title}, for ${actor}; ${outcome.status}, pushed ${pushed})`;
  const text = [outcome.status === "failed" && outcome.cause, stripHidden(cut(outcome.text, 65_536))]
    .filter(Boolean)
    .join("\n\n");
  const at = timeline[0]?.at ?? 0;
  return [{ section: "runs", what, author: familiar, trust: "bot", text, at, inherits: outsidersOf(run) }];
}
