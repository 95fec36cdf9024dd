// Maps keys to namespaces. A repository's keys start with its name, so they must follow it when it is renamed.

import { covers, isSameKey, scopeOf, splitKey } from "../config/memory-keys.ts";
import type { Namespace } from "../store/memory-records.ts";

/** The prefixes of a namespace's keys: the current one first, then one for each former name of a repository. */
export function rootsOf(namespace: Namespace): [string, ...string[]] {
  if (namespace.scope === "tenant_shared") return [`tenant/${namespace.installationId}/`];
  if (namespace.scope === "familiar_global") return [`familiar/${namespace.familiar}/`];
  const [current, ...former] = namespace.names;
  return [`repo/${current}/`, ...former.map((name) => `repo/${name}/`)];
}

/** Whether a key starts with the namespace's current root. */
export function isInNamespace(namespace: Namespace, key: string): boolean {
  return isSameKey(splitKey(key).root, rootsOf(namespace)[0]);
}

/** Replaces a key's root with the namespace's current root. */
export function withCurrentRoot(namespace: Namespace, key: string): string {
  return isInNamespace(namespace, key) ? key : rootsOf(namespace)[0] + splitKey(key).path;
}

/** Updates a key that uses a former name of this repository. Any other key is returned unchanged. */
export function followRename(namespace: Namespace, key: string): string {
  return rootsOf(namespace).some((root) => covers(root, key)) ? withCurrentRoot(namespace, key) : key;
}

/** The key that a person means. They may give all of it, or leave out the namespace's root, as in `style/tabs`. */
export function fullKey(namespace: Namespace, typed: string): string {
  return scopeOf(typed) ? followRename(namespace, typed) : rootsOf(namespace)[0] + typed;
}

/**
 * Selects the entries of `memory.denied` that apply to a namespace, rewritten to its current root. A denial that uses
 * a repository's former name still applies.
 */
export function policyDenialsIn(namespace: Namespace, denied: string[]): string[] {
  const roots = rootsOf(namespace);
  return denied.flatMap((denial) => {
    if (covers(roots[0], denial)) return [denial];
    if (roots.some((root) => covers(asPrefix(denial), root))) return [roots[0]];
    return roots.some((root) => covers(root, denial)) ? [withCurrentRoot(namespace, denial)] : [];
  });
}

export function asPrefix(key: string): string {
  return key.endsWith("/") ? key : `${key}/`;
}
