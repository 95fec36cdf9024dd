import { createHash } from "node:crypto";
import type { Deps } from "../deps.ts";
import { parseBranch } from "../git/branch-names.ts";
import { readFiles } from "../git/trees.ts";
import {
  describeThread,
  listComments,
  listReviews,
  listUnresolved,
  type Post,
  readIssue,
} from "../github/conversation.ts";
import { failedChecks, fetchLogTail } from "../github/failed-checks.ts";
import type { RepoHandles } from "../github/repositories.ts";
import { lookUpAccess } from "../github/trust.ts";
import { isMarked } from "../github/writes.ts";
import type { Source, Target } from "../run/inputs.ts";
import { pullNumberOf } from "../run/origin.ts";
import { isPushed } from "../run/publish-result.ts";
import type { Run, SettledRun } from "../run/run.ts";
import { TASKS } from "../run/task.ts";
import { type Author, type Thread, threadKey } from "../run/thread.ts";
import { stripHidden } from "../text/hidden.ts";
import { cut, prose } from "../text/markdown.ts";
import type { Gathered, Piece } from "./context.ts";

const MAX_LINKED = 5;
const MAX_CHECKS = 10;
/** Each costs a request. Past this many, the earliest authors count as outsiders. */
const MAX_AUTHORS = 50;
/** Outsiders can write any amount. Only their newest texts are parsed, up to several times what the context holds. */
const OUTSIDER_CHARACTERS = 600_000;

const TEMPLATES = [".github/", "", "docs/"].flatMap((folder) =>
  ["pull_request_template.md", "PULL_REQUEST_TEMPLATE.md"].map((name) => folder + name),
);

type Located = Post & { section: Piece["section"] };
type Rated = Located & { trust: Source["trust"] };

/** Fetches all that may go into a run's context, from its own repository only. */
export async function gather(
  { run, thread, target }: { run: Run; thread: Thread; target: Target },
  handles: RepoHandles,
  deps: Deps<"github" | "store" | "redact">,
): Promise<Gathered> {
  const { client, repository } = handles;
  const { login: bot } = await client.bot();
  const pull = pullNumberOf(run) ?? (target.kind === "pull_request" ? target.pullRequest.number : undefined);
  const fixedIssue = thread.author?.login === bot ? parseBranch(target.branch)?.issue : undefined;
  const related = [...new Set([fixedIssue, thread.number, pull])].filter((number) => number !== undefined);

  const [comments, reviews, reviewThreads, linked, checks, template, histories] = await Promise.all([
    listComments(client, thread.number),
    pull ? listReviews(client, pull) : [],
    pull ? listUnresolved(client, pull) : [],
    Promise.all(linkedNumbers(run, thread, fixedIssue).map((number) => readIssue(client, number))),
    pull ? checkPieces(target, handles, deps) : [],
    pull ? [] : templatePieces(target, handles),
    Promise.all(related.map((number) => deps.store.inboxes.history(threadKey({ repo: repository, number })))),
  ]);

  // What we wrote on the thread ourselves is among the earlier runs.
  const conversation = [...comments, ...reviews]
    .filter(({ author, body }) => !(author?.login === bot && isMarked(body)))
    .sort((a, b) => a.writtenAt - b.writtenAt);
  const remarks = [
    ...inSection(
      "linked",
      linked.filter((issue) => issue !== undefined),
    ),
    ...inSection("conversation", conversation),
    ...inSection("threads", reviewThreads),
  ].filter(({ body }) => body !== "");

  const trustOf = await lookUpTrust(run, handles, [
    thread.author,
    ...remarks.toReversed().map(({ author }) => author),
  ]);
  const rated = remarks.map((remark): Rated => ({ ...remark, trust: trustOf(remark.author) }));
  const seen = rated.filter(
    ({ trust, changedAt }) => trust !== "external" || changedAt <= run.moment.happenedAt,
  );
  const read = withoutOldestOfOutsiders(seen);

  const earlier = histories.flat().filter(({ id }) => id !== run.id);
  const inherits = earlier.flatMap(outsidersOf);
  const pieces = read.map(({ section, what, author, trust, body, hunk, writtenAt }): Piece => {
    const text = deps.redact(stripHidden(body));
    const piece = {
      ...sourceOf(what, author, trust, text),
      section,
      text,
      hunk: hunk && deps.redact(hunk),
      at: writtenAt,
    };
    return author?.login === bot ? { ...piece, inherits } : piece;
  });
  return {
    thread,
    description: sourceOf(`#${thread.number}`, thread.author, trustOf(thread.author), describeThread(thread)),
    pieces: [...pieces, ...earlier.flatMap(runPiece), ...checks, ...template],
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

function linkedNumbers({ task }: Run, thread: Thread, fixedIssue: number | undefined): number[] {
  const mentioned = [task.words, thread.body].flatMap(
    (text) => prose(text).match(/(?<=(?<![\w/&])#)[1-9]\d{0,8}\b/g) ?? [],
  );
  const numbers = new Set([...(fixedIssue ? [fixedIssue] : []), ...mentioned.map(Number)]);
  return [...numbers].filter((number) => number !== thread.number).slice(0, MAX_LINKED);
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

async function checkPieces(
  { start, baseBranch }: Target,
  { client, repository, mirror }: RepoHandles,
  { github, redact }: Deps<"github" | "redact">,
): Promise<Piece[]> {
  const failed = (await failedChecks(client, start)).slice(0, MAX_CHECKS);
  const base = mirror.branches.get(baseBranch);
  const onBase = failed.length > 0 && base ? await failedChecks(client, base) : [];
  return Promise.all(
    failed.map(async ({ id, name, app, output }): Promise<Piece> => {
      const piece = {
        section: "checks",
        what: `Check ${JSON.stringify(name)}`,
        author: app,
        trust: "bot",
        at: 0,
      } as const;
      if (onBase.some((other) => other.name === name))
        return { ...piece, text: "It fails on the base branch too. Leave it alone." };
      const log = app === "github-actions" ? await fetchLogTail(github, repository, id) : "";
      return { ...piece, text: redact([cut(stripHidden(output), 6000), log].filter(Boolean).join("\n\n")) };
    }),
  );
}

/** Its HTML comments are not stripped, since that is where a template says how to fill it in. */
async function templatePieces({ start }: Target, { mirror }: RepoHandles): Promise<Piece[]> {
  const found = [...(await readFiles(mirror.path, start, TEMPLATES))].slice(0, 1);
  return found.map(([what, text]) => ({
    section: "template",
    what,
    author: "the default branch",
    trust: "maintainer",
    text,
    at: 0,
  }));
}
