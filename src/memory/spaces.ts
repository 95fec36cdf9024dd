import type { Space } from "../store/memory-records.ts";
import { covers, isSameKey, splitKey } from "./keys.ts";

/** What the space's keys start with: now, and then under a repository's former names. */
export function rootsOf(space: Space): [string, ...string[]] {
  if (space.scope === "tenant_shared") return [`tenant/${space.installationId}/`];
  if (space.scope === "familiar_global") return [`familiar/${space.familiar}/`];
  const [current, ...former] = space.names;
  return [`repo/${current}/`, ...former.map((name) => `repo/${name}/`)];
}

export function holds(space: Space, key: string): boolean {
  return isSameKey(splitKey(key).root, rootsOf(space)[0]);
}

/** A key of this space, under its present root. */
export function moveInto(space: Space, key: string): string {
  return holds(space, key) ? key : rootsOf(space)[0] + splitKey(key).path;
}

/** Any key, moved only if it has one of this repository's former names. */
export function underPresentName(space: Space, key: string): string {
  return rootsOf(space).some((root) => covers(root, key)) ? moveInto(space, key) : key;
}

/** The policy's denials that reach into a space. One that names a repository's former name still does. */
export function deniedIn(space: Space, denied: string[]): string[] {
  const roots = rootsOf(space);
  return denied.flatMap((denial) => {
    if (covers(roots[0], denial)) return [denial];
    if (roots.some((root) => covers(asPrefix(denial), root))) return [roots[0]];
    return roots.some((root) => covers(root, denial)) ? [moveInto(space, denial)] : [];
  });
}

export function asPrefix(key: string): string {
  return key.endsWith("/") ? key : `${key}/`;
}
