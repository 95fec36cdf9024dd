// Decides which memory scopes a run may read and write.

import { SCOPES, type Scope } from "../config/memory-keys.ts";
import type { Policy } from "../config/policy.ts";
import type { Trust } from "../run/access.ts";
import type { Namespace, RepoNamespace } from "../store/memory-records.ts";

/** The facts about a run that decide its grants, besides the policy. `trust` is the requester's, or an outsider's on their fork. */
export type RunTrust = { trust: Trust; isFork: boolean; isPrivate: boolean; hasOutsiderText: boolean };

export type Grants = {
  trustScope: Trust | "fork_pr";
  reads: Scope[];
  writes: Scope[];
  needsApproval: boolean;
};

/** Returns the scopes that a run may read and propose to, or `undefined` when memory is off. */
export function grantsOf(
  policy: Policy,
  { trust, isFork, isPrivate, hasOutsiderText }: RunTrust,
): Grants | undefined {
  if (!policy["memory.enabled"]) return undefined;

  const trustScope = isFork ? "fork_pr" : trust;
  // Shared memory is withheld from any other run: it could leak into a public repository, or be extracted by an
  // outsider's prompt injection.
  const readsShared = trustScope === "maintainer" && isPrivate && !hasOutsiderText;
  const eligible = SCOPES.filter((scope) => trust !== "external" && (scope === "repo" || readsShared));
  const reads = eligible.filter((scope) => policy["memory.read_scopes"].includes(scope));
  const writes = isFork ? [] : reads.filter((scope) => policy["memory.write_scopes"].includes(scope));

  const needsApproval = policy["memory.approval_required"] || trustScope !== "maintainer" || hasOutsiderText;
  return { trustScope, reads, writes, needsApproval };
}

/** The namespace of each scope for one familiar in one repository. A run can reach no other namespace. */
export function namespacesByScope(repo: RepoNamespace, familiar: string): Record<Scope, Namespace> {
  return {
    repo,
    tenant_shared: { scope: "tenant_shared", installationId: repo.installationId },
    familiar_global: { scope: "familiar_global", familiar },
  };
}
