import type { Actor } from "../run/request.ts";
import type { Repo } from "../run/thread.ts";

/**
 * Whose memory it is. A repository's is keyed by its id and its installation, so it follows a rename, and stays
 * behind at a transfer. `names` are its `owner/name`s, the current one first.
 */
export type Namespace =
  | { scope: "repo"; installationId: number; repoId: number; names: [string, ...string[]] }
  | { scope: "tenant_shared"; installationId: number }
  | { scope: "familiar_global"; familiar: string };

export type RepoNamespace = Extract<Namespace, { scope: "repo" }>;

/** Who did something, when, and from where. `thread` is `owner/name#number`. */
export type Stamp = { by: Actor; at: string; run?: string; thread?: string };

/** A proposal. Once it is approved, runs can read it, and its key and text never change. */
export type Entry = {
  id: string;
  key: string;
  text: string;
  proposed: Stamp;
  approved?: Stamp;
  expiresAt: string | null;
  /** The files that it rests on, and how they were when it was known to be true. */
  files?: string[];
  basis?: Basis;
  /** Set once one of those files has changed on the default branch. */
  stale?: true;
};

/**
 * How an entry's files were when it was known to be true. `versions` has each file's git object ids, in the order of
 * `files`, with "" for a missing file. `commit` is the default branch's tip at the time `at`.
 */
type Basis = { versions: string[][] } | { commit: string; at: string };

/** From lowest to highest. `admin` means an admin of the installation. */
export const RANKS = ["maintainer", "admin", "operator"] as const;

export type Rank = (typeof RANKS)[number];

/**
 * A forgotten key or prefix. `digests` are hashes of the erased texts, which no other key may bring back. `rank` is that
 * of whoever made it, which the oldest denials lack.
 */
export type Denial = { key: string; stamp: Stamp; digests: string[]; rank?: Rank };

/** When a run was last given an entry. */
export type LastGiven = { at: string; run: string };

export type Contents = { namespace: Namespace; entries: Entry[]; denials: Denial[] };

export function repoNamespace({ id, installationId, owner, name }: Repo): RepoNamespace {
  return { scope: "repo", installationId, repoId: id, names: [`${owner}/${name}`] };
}

export function namespaceId(namespace: Namespace): string {
  if (namespace.scope === "familiar_global") return `familiar:${namespace.familiar.toLowerCase()}`;
  return namespace.scope === "repo"
    ? `repo:${namespace.installationId}:${namespace.repoId}`
    : `tenant:${namespace.installationId}`;
}

export function installationOf(namespace: Namespace): number | undefined {
  return namespace.scope === "familiar_global" ? undefined : namespace.installationId;
}

export function systemStamp(): Stamp {
  return { by: { kind: "system", name: "familiard" }, at: new Date().toISOString() };
}
