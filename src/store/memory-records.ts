import type { Repo } from "./trigger.ts";

/**
 * Whose memory it is. A repository's is keyed by its id and its installation, so it follows a rename, and stays
 * behind at a transfer. `names` are its `owner/name`s, the current one first.
 */
export type Space =
  | { scope: "repo"; installationId: number; repoId: number; names: [string, ...string[]] }
  | { scope: "tenant_shared"; installationId: number }
  | { scope: "familiar_global"; familiar: string };

export type RepoSpace = Extract<Space, { scope: "repo" }>;

export type Actor = { kind: "person" | "familiar" | "operator" | "system"; name: string };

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

export type Contents = { space: Space; entries: Entry[]; denials: Denial[] };

export function repoSpace({ id, installationId, owner, name }: Repo): RepoSpace {
  return { scope: "repo", installationId, repoId: id, names: [`${owner}/${name}`] };
}

export function spaceId(space: Space): string {
  if (space.scope === "familiar_global") return `familiar:${space.familiar.toLowerCase()}`;
  return space.scope === "repo"
    ? `repo:${space.installationId}:${space.repoId}`
    : `tenant:${space.installationId}`;
}

export function installationOf(space: Space): number | undefined {
  return space.scope === "familiar_global" ? undefined : space.installationId;
}

export function systemStamp(): Stamp {
  return { by: { kind: "system", name: "familiard" }, at: new Date().toISOString() };
}
