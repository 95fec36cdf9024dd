import { SCOPES, type Scope } from "../config/memory-keys.ts";
import type { Policy } from "../config/policy.ts";
import type { Trust } from "../run/run.ts";
import type { Namespace, RepoNamespace } from "../store/memory-records.ts";

/** What decides a run's grants, besides the policy. `trust` is that of whoever asked. */
export type RunTrust = { trust: Trust; isFork: boolean; isPrivate: boolean; hasOutsiderText: boolean };

export type Grants = {
  trustScope: Trust | "fork_pr";
  reads: Scope[];
  writes: Scope[];
  needsApproval: boolean;
};

/** What a run may read and propose, or `undefined` when memory is off. */
export function grantsOf(
  policy: Policy,
  { trust, isFork, isPrivate, hasOutsiderText }: RunTrust,
): Grants | undefined {
  if (!policy["memory.enabled"]) return undefined;

  const trustScope = isFork ? "fork_pr" : trust;
  // What such a run reads could reach the public, or be drawn out by a stranger.
  const readsShared = trustScope === "maintainer" && isPrivate && !hasOutsiderText;
  const ceiling = SCOPES.filter((scope) => trust !== "external" && (scope === "repo" || readsShared));
  const reads = ceiling.filter((scope) => policy["memory.read_scopes"].includes(scope));
  const writes = isFork ? [] : reads.filter((scope) => policy["memory.write_scopes"].includes(scope));

  const needsApproval = policy["memory.approval_required"] || trustScope !== "maintainer" || hasOutsiderText;
  return { trustScope, reads, writes, needsApproval };
}

/** The namespaces that a familiar in a repository has anything to do with. There is no way to any other. */
export function namespacesAround(repo: RepoNamespace, familiar: string): Record<Scope, Namespace> {
  return {
    repo,
    tenant_shared: { scope: "tenant_shared", installationId: repo.installationId },
    familiar_global: { scope: "familiar_global", familiar },
  };
}
