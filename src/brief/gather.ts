import { createHash } from "node:crypto";
import type { Deps } from "../deps.ts";
import { parseBranch } from "../git/branch-names.ts";
import { readFiles } from "../git/trees.ts";
import {
  describeThread,
  listComments,
  listReviews,
  listUnresolved,
  type Remark,
  readIssue,
} from "../github/conversation.ts";
import { endOfLog, failedChecks } from "../github/failed-checks.ts";
import type { RepoHandles } from "../github/repositories.ts";
import { lookUpAccess } from "../github/trust.ts";
import { isMarked } from "../github/writes.ts";
import type { FinishedRun, Run, Source, Target } from "../run/run.ts";
import { TASK_NAMES } from "../run/task.ts";
import type { Author } from "../run/trigger.ts";
import { stripHidden } from "../text/hidden.ts";
import { cut, prose } from "../text/markdown.ts";
import type { Gathered, Piece } from "./context.ts";

const MAX_LINKED = 5;
const MAX_CHECKS = 10;
/** Each costs a request. Past this many, the earliest authors count as outsiders. */
const MAX_AUTHORS = 50;

const TEMPLATES = [".github/", "", "docs/"].flatMap((folder) =>
  ["pull_request_template.md", "PULL_REQUEST_TEMPLATE.md"].map((name) => folder + name),
);

/** Fetches all that may go into a run's context, from its own repository only. */
export async function gather(
  run: Run,
  target: Target,
  place: RepoHandles,
  deps: Deps<"github" | "store" | "redact">,
): Promise<Gathered> {
  const { client, repository } = place;
  const { thread } = run;
  const { login: bot } = await client.bot();
  const pull =
    thread.kind === "pull_request"
      ? thread.number
      : target.kind === "pull_request"
        ? target.pullRequest.number
        : undefined;
  const origin = thread.author?.login === bot ? parseBranch(target.branch)?.issue : undefined;
  const related = [...new Set([origin, thread.number, pull])].filter((number) => number !== undefined);

  const [comments, reviews, threads, linked, checks, template, histories] = await Promise.all([
    listComments(client, thread.number),
    pull ? listReviews(client, pull) : [],
    pull ? listUnresolved(client, pull) : [],
    Promise.all(linkedNumbers(run, origin).map((number) => readIssue(client, number))),
    pull ? checkPieces(target, place, deps) : [],
    pull ? [] : templatePieces(target, place),
    Promise.all(related.map((number) => deps.store.threads.historyOf({ repo: repository, number }))),
  ]);

  const earlier = histories.flat().filter(({ id }) => id !== run.id);
  const remarks = [
    ...placed(
      "linked",
      linked.filter((issue) => issue !== undefined),
    ),
    ...placed(
      "conversation",
      [...comments, ...reviews].sort((a, b) => a.writtenAt - b.writtenAt),
    ),
    ...placed("threads", threads),
    // What we said ourselves is among the earlier runs.
  ].filter(
    ({ author, body, section }) =>
      body !== "" && !(section === "conversation" && author?.login === bot && isMarked(body)),
  );

  const sourceOf = sourceFinder(run, place, [
    thread.author,
    ...remarks.toReversed().map(({ author }) => author),
  ]);
  const inherits = earlier.flatMap(outsidersOf);
  const all = await Promise.all(
    remarks.map(async ({ section, what, author, body, hunk, writtenAt, changedAt }) => {
      const text = deps.redact(stripHidden(body));
      const piece: Piece = {
        ...(await sourceOf(what, author, text)),
        section,
        text,
        hunk: hunk && deps.redact(hunk),
        at: writtenAt,
      };
      const isUnseen = piece.trust === "external" && changedAt > run.moment.happenedAt;
      return isUnseen ? [] : [author?.login === bot ? { ...piece, inherits } : piece];
    }),
  );
  return {
    thread: await sourceOf(`#${thread.number}`, thread.author, describeThread(thread)),
    pieces: [...all.flat(), ...earlier.flatMap(runPiece), ...checks, ...template],
    unseen: all.length - all.flat().length,
    // A familiar's branch and its description were written after reading these, whether or not they are quoted.
    inherited: earlier
      .filter(({ id, landing }) => id === run.resumes || (landing && "head" in landing))
      .flatMap(outsidersOf),
  };
}

function placed(section: Piece["section"], remarks: Remark[]) {
  return remarks.map((remark) => ({ ...remark, section }));
}

function outsidersOf({ sources = [] }: Run): Source[] {
  return sources.filter(({ trust }) => trust === "external");
}

function linkedNumbers({ thread, task }: Run, origin: number | undefined): number[] {
  const mentioned = [task.words, thread.body].flatMap(
    (text) => prose(text).match(/(?<=(?<![\w/&])#)[1-9]\d{0,8}\b/g) ?? [],
  );
  const numbers = new Set([...(origin ? [origin] : []), ...mentioned.map(Number)]);
  return [...numbers].filter((number) => number !== thread.number).slice(0, MAX_LINKED);
}

/** Looks each of the first `authors` up once. */
function sourceFinder(
  { actor, access, resumes, actorKind }: Run,
  { client, repository }: RepoHandles,
  authors: Author[],
) {
  const logins = [
    ...new Set(authors.flatMap((author) => (author && !author.isBot ? author.login : []))),
  ].slice(0, MAX_AUTHORS);
  const isKnown = (login: string) => login === actor && !resumes && !actorKind;
  const known = new Map(
    logins.map((login) => [login, isKnown(login) ? access : lookUpAccess(client, repository, login)]),
  );

  return async (what: string, author: Author, text: string): Promise<Source> => {
    const login = author?.login ?? "ghost";
    const trust = author?.isBot ? "bot" : ((await known.get(login))?.trust ?? "external");
    const digest =
      trust === "external" ? createHash("sha256").update(text.replace(/\s+/g, "")).digest("hex") : undefined;
    return { what, author: login, trust, digest };
  };
}

function runPiece(run: FinishedRun): Piece[] {
  const { id, familiar, task, actor, outcome, landing, timeline } = run;
  if (outcome.status === "cancelled") return [];
  const fate = landing && "head" in landing ? `pushed ${landing.head}` : "pushed nothing";
  const what = `Run ${id} (${TASK_NAMES[task.kind]}, for ${actor}; ${outcome.status}, ${fate})`;
  const text = [outcome.status === "failed" && outcome.cause, stripHidden(cut(outcome.text, 65_536))]
    .filter(Boolean)
    .join("\n\n");
  return [
    {
      section: "runs",
      what,
      author: familiar,
      trust: "bot",
      text,
      at: timeline[0]?.at ?? 0,
      inherits: outsidersOf(run),
    },
  ];
}

async function checkPieces(
  { start, baseBranch }: Target,
  { client, repository, mirror }: RepoHandles,
  { github, redact }: Deps<"github" | "store" | "redact">,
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
      const log = app === "github-actions" ? await endOfLog(github, repository, id) : "";
      return { ...piece, text: redact([cut(stripHidden(output), 6000), log].filter(Boolean).join("\n\n")) };
    }),
  );
}

/** Its comments stay, since that is where a template says how to fill it in. */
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
