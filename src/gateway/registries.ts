// Which of the operator's registries a run gets, and which of its requests get a token.

import picomatch from "picomatch";
import type { RegistryEntry } from "../config/schema.ts";
import { involvesOutsider, type Trust } from "../run/access.ts";
import { type Repo, repoName } from "../run/thread.ts";

/** `secrets` are the forms in which a server might echo the token. Neither they nor `authorization` enter the sandbox. */
export type Registry = { url: URL; authorization?: string; secrets: string[] };

const DECODING_ROUNDS = 3;
const ESCAPE = /%([\da-f]{2})/gi;

/** Some servers take `\` for a slash, and drop what follows a `;` in a segment. */
const PARENT_SEGMENT = /[/\\]\.\.\s*([/\\;?#\0]|$)/;

/** What decides whether a run gets something that needs the operator's token. */
export type Reader = { repository: Repo; trust: Trust; isFork: boolean };

export function matchesRepo(patterns: string[], repository: Repo): boolean {
  return picomatch.isMatch(repoName(repository), patterns, { nocase: true, dot: true });
}

/** The entries that a run may use, and a note if any was withheld from it. */
export function grantRegistries(
  entries: RegistryEntry[],
  run: Reader,
): { granted: RegistryEntry[]; notes: string[] } {
  const { repository } = run;
  const matching = entries.filter(({ repos }) =>
    repos ? matchesRepo(repos, repository) : repository.isPrivate,
  );
  if (matching.length === 0 || !involvesOutsider(run)) return { granted: matching, notes: [] };
  return {
    granted: [],
    notes: ["The operator's `registries` are withheld from an outsider's run, and on a fork's pull request."],
  };
}

export function withToken(
  { url, token_env, username }: RegistryEntry,
  tokens: Record<string, string>,
): Registry {
  const token = token_env && tokens[token_env];
  if (!token) return { url: new URL(url), secrets: [] };
  const base64 = (text: string) => Buffer.from(text).toString("base64");
  const basic = username && base64(`${username}:${token}`);
  return {
    url: new URL(url),
    authorization: basic ? `Basic ${basic}` : `Bearer ${token}`,
    secrets: [...(basic ? [basic] : []), base64(token), token],
  };
}

/** The registry that `url` lies under. Of several, the one with the longest path. */
export function registryOf(url: URL, registries: Registry[]): Registry | undefined {
  if (mayTraverseUp(url.pathname)) return undefined;
  const folderOf = ({ pathname }: URL) => pathname.replace(/\/*$/, "/");
  return registries
    .filter((each) => each.url.origin === url.origin && folderOf(url).startsWith(folderOf(each.url)))
    .toSorted((a, b) => b.url.pathname.length - a.url.pathname.length)[0];
}

/**
 * `URL` has resolved plain `..` segments. A server that decodes first can find more, as in `..%2f`. Escaped slashes
 * cannot simply be refused, since npm asks for `@scope%2fname`.
 */
function mayTraverseUp(path: string): boolean {
  let decoded = path;
  for (let round = 0; round < DECODING_ROUNDS; round += 1)
    decoded = decoded.replace(ESCAPE, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  return PARENT_SEGMENT.test(decoded) || decoded.match(ESCAPE) !== null;
}
