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

/** A proposal. Its key and text never change; once it is approved, runs can read it. */
export type Entry = {
  id: string;
  key: string;
  text: string;
  proposed: Stamp;
  approved?: Stamp;
  expiresAt: string | null;
};

/** A forgotten key or prefix. `digests` are hashes of the erased texts, which no other key may bring back. */
export type Denial = { key: string; stamp: Stamp; digests: string[] };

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
