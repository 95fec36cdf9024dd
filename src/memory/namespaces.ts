import { covers, isSameKey, splitKey } from "../config/memory-keys.ts";
import type { Namespace } from "../store/memory-records.ts";

/** What the namespace's keys start with: now, and then under a repository's former names. */
export function rootsOf(namespace: Namespace): [string, ...string[]] {
  if (namespace.scope === "tenant_shared") return [`tenant/${namespace.installationId}/`];
  if (namespace.scope === "familiar_global") return [`familiar/${namespace.familiar}/`];
  const [current, ...former] = namespace.names;
  return [`repo/${current}/`, ...former.map((name) => `repo/${name}/`)];
}

export function holds(namespace: Namespace, key: string): boolean {
  return isSameKey(splitKey(key).root, rootsOf(namespace)[0]);
}

/** A key of this namespace, under its present root. */
export function moveInto(namespace: Namespace, key: string): string {
  return holds(namespace, key) ? key : rootsOf(namespace)[0] + splitKey(key).path;
}

/** Any key, moved only if it has one of this repository's former names. */
export function underPresentName(namespace: Namespace, key: string): string {
  return rootsOf(namespace).some((root) => covers(root, key)) ? moveInto(namespace, key) : key;
}

/** The policy's denials that reach into a namespace. One that names a repository's former name still does. */
export function deniedIn(namespace: Namespace, denied: string[]): string[] {
  const roots = rootsOf(namespace);
  return denied.flatMap((denial) => {
    if (covers(roots[0], denial)) return [denial];
    if (roots.some((root) => covers(asPrefix(denial), root))) return [roots[0]];
    return roots.some((root) => covers(root, denial)) ? [moveInto(namespace, denial)] : [];
  });
}

export function asPrefix(key: string): string {
  return key.endsWith("/") ? key : `${key}/`;
}
