import type { Redis } from "ioredis";
import { subjectOf } from "../run/origin.ts";
import { isPushed } from "../run/publish-result.ts";
import { isActive, type Run } from "../run/run.ts";
import { repoName } from "../run/thread.ts";
import { caveatOf, SHOWN_STATES } from "../run/view.ts";
import { installationKey, RETENTION_SECONDS, type RedisCommand } from "./documents.ts";

// A sorted set for each combination of filters, so that a page of runs costs the same however many there are.
// Another for each word by which a run can be found.

/** What runs can be filtered by. `question` and `plan` are for those that are still open. */
export const LISTED_STATES = [...SHOWN_STATES, "plan"] as const;

export type ListedState = (typeof LISTED_STATES)[number];

/** Without `repoIds`, every repository's runs match. `number` is that of a run's thread, or of its pull request. */
export type RunFilter = {
  repoIds?: number[];
  familiar?: string;
  status?: ListedState;
  words?: string;
  number?: number;
};

const ANY = "*";

export const MIN_ID_PREFIX = 4;
/** Enough for the longest title that GitHub takes, even if each character is a word. */
const MAX_WORDS = 300;
const SEARCH_BATCH = 1000;
/** A search looks at no more runs than this for one page. */
const MOST_SEARCHED = 10 * SEARCH_BATCH;

const keyOf = (repo: number | string, familiar = ANY, status: string = ANY) =>
  `familiard:runs:${repo}:${familiar}:${status}`;

const wordKey = (word: string) => `familiard:runs-with:${word}`;
const numberKey = (number: number) => wordKey(`#${number}`);
const idKey = (id: string) => `familiard:runs-from:${id.slice(0, MIN_ID_PREFIX)}`;

/** Chinese and Japanese have no spaces, so there each character is a word. */
function wordsOf(text: string): string[] {
  const words = text
    .normalize("NFKC")
    .toLowerCase()
    .match(/[\u3040-\u9fff]|(?:(?![\u3040-\u9fff])[\p{L}\p{M}\p{N}]){1,40}/gu);
  return [...new Set(words)].slice(0, MAX_WORDS);
}

export const queuedKey = (installationId: number) => installationKey(installationId, "queued");

/** The ids of the repositories that had runs under a name, with or without its owner. */
export const namedKey = (name: string) => `familiard:repositories-named:${name.toLowerCase()}`;

/** All scores are equal, and the members sort by time. That makes each one a cursor. */
const memberOf = (at: number, id = "") => `${String(at).padStart(14, "0")}-${id}`;

export function isFinishedPlan(run: Run): boolean {
  return run.task.kind === "plan" && run.state === "done";
}

export function statesOf(run: Run): ListedState[] {
  const caveat = caveatOf(run);
  return [run.state, ...(caveat ? [caveat] : []), ...(isFinishedPlan(run) ? ["plan" as const] : [])];
}

function filterKeysOf({ repository, familiar }: Run, states: string[]): string[] {
  return [ANY, repository.id].flatMap((repo) =>
    [ANY, familiar].flatMap((name) => states.map((state) => keyOf(repo, name, state))),
  );
}

function keysOf(run: Run): string[] {
  const filtered = filterKeysOf(run, [ANY, ...statesOf(run)]);
  return run.state === "queued" ? [...filtered, queuedKey(run.repository.installationId)] : filtered;
}

/** Takes a run off the lists of open questions and plans. It stays on all others. */
export function unlistCommands(run: Run): RedisCommand[] {
  const lists = statesOf(run).filter((state) => state === "question" || state === "plan");
  return filterKeysOf(run, lists).map((key) => ["ZREM", key, memberOf(run.timeline[0]?.at ?? 0, run.id)]);
}

/** A word's members end with the repository's id, so that a search can pass over those of other repositories. */
function entriesOf(run: Run | undefined): Map<string, string> {
  if (!run) return new Map();
  const member = memberOf(run.timeline[0]?.at ?? 0, run.id);
  const { number, title } = subjectOf(run);
  const pullNumber = !isActive(run) && isPushed(run.result) ? run.result.pullRequest.number : 0;
  const numbers = [number, pullNumber].filter((each) => each > 0);
  const words = wordsOf([...numbers, run.actor, repoName(run.repository), title.slice(0, 256)].join(" "));
  const searchKeys = [...words.map(wordKey), ...numbers.map(numberKey)];
  return new Map([
    ...[...keysOf(run), idKey(run.id)].map((key) => [key, member] as const),
    ...searchKeys.map((key) => [key, `${member}:${run.repository.id}`] as const),
  ]);
}

/** The commands that keep the indexes in step with a run that is created, changed or removed. */
export function indexCommands(before: Run | undefined, after: Run | undefined): RedisCommand[] {
  const [had, has] = [entriesOf(before), entriesOf(after)];
  const expired = memberOf(Date.now() - RETENTION_SECONDS * 1000);
  const repo = before ? undefined : after?.repository;
  return [
    ...(repo
      ? [repoName(repo), repo.name].map(namedKey).flatMap((key) => [
          ["SADD", key, repo.id],
          ["EXPIRE", key, RETENTION_SECONDS],
        ])
      : []),
    ...[...had].filter(([key]) => !has.has(key)).map(([key, member]) => ["ZREM", key, member]),
    ...[...has]
      .filter(([key]) => !had.has(key))
      .flatMap(([key, member]) => [
        ["ZADD", key, 0, member],
        ["ZREMRANGEBYLEX", key, "-", `(${expired}`],
        ["EXPIRE", key, RETENTION_SECONDS],
      ]),
  ];
}

const idIn = (member: string) => member.slice(member.indexOf("-") + 1);

export async function idsStartingWith(redis: Redis, prefix: string): Promise<string[]> {
  const members = await redis.zrangebylex(idKey(prefix), "-", "+");
  return members.map(idIn).filter((id) => id.startsWith(prefix));
}

/** The ids on one page, newest first. */
export async function search(redis: Redis, filter: RunFilter, limit: number, cursor?: string) {
  const { members, searchedTo } =
    filter.words || filter.number
      ? await withWords(redis, filter, limit + 1, cursor)
      : { members: await filtered(redis, filter, limit + 1, cursor), searchedTo: undefined };
  return {
    ids: members.slice(0, limit).map(idIn),
    next: members.length > limit ? members[limit - 1] : searchedTo,
  };
}

function older(redis: Redis, key: string, count: number, cursor?: string): Promise<string[]> {
  return redis.zrevrangebylex(key, cursor ? `(${cursor}` : "+", "-", "LIMIT", 0, count);
}

async function filtered(
  redis: Redis,
  { repoIds, familiar, status }: RunFilter,
  count: number,
  cursor?: string,
) {
  const keys = (repoIds ?? [ANY]).map((repo) => keyOf(repo, familiar, status));
  const found = await Promise.all(keys.map((key) => older(redis, key, count, cursor)));
  return found.flat().sort().reverse();
}

/** Goes through the runs that have the rarest word. `searchedTo` is a cursor, if it gave up before their end. */
async function withWords(redis: Redis, filter: RunFilter, count: number, cursor?: string) {
  const keys = filter.number ? [numberKey(filter.number)] : wordsOf(filter.words ?? "").map(wordKey);
  const sizes = await Promise.all(keys.map(async (key) => ({ key, size: await redis.zcard(key) })));
  const [rarest, ...others] = sizes.sort((a, b) => a.size - b.size).map(({ key }) => key);
  const repoIds = filter.repoIds && new Set(filter.repoIds.map(String));
  const among = async (key: string, candidates: string[]) => {
    const scores = candidates.length > 0 ? await redis.zmscore(key, candidates) : [];
    return candidates.filter((_, index) => scores[index] !== null);
  };

  const members: string[] = [];
  let position = cursor;
  for (let searched = 0; rarest && searched < MOST_SEARCHED; searched += SEARCH_BATCH) {
    const batch = await older(redis, rarest, SEARCH_BATCH, position);
    let matches = batch.filter((member) => repoIds?.has(member.slice(member.indexOf(":") + 1)) ?? true);
    for (const key of others) matches = await among(key, matches);
    const runs = matches.map((member) => member.slice(0, member.indexOf(":")));
    members.push(...(await among(keyOf(ANY, filter.familiar, filter.status), runs)));
    if (members.length >= count || batch.length < SEARCH_BATCH) return { members };
    position = batch.at(-1);
  }
  // The last run that was looked at may be of a repository that the viewer cannot see, so only its time is given.
  return { members, searchedTo: rarest && position?.replace(/-.*/, "-z") };
}
