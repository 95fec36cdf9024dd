// Resolves an id or a key that an operator typed to its namespace, and finds the policy that applies there.

import { isSameKey, scopeOf, splitKey } from "../config/memory-keys.ts";
import type { Deps } from "../deps.ts";
import type { GitHubApp } from "../github/app.ts";
import { findRepository, notInstalled } from "../github/repositories.ts";
import { globalLayer } from "../policy/layers.ts";
import { mergeLayers } from "../policy/merge.ts";
import type { Repo } from "../run/thread.ts";
import type { Namespace } from "../store/memory-records.ts";
import { ENTRY_ID } from "./edits.ts";
import { type MemorySettings, NO_SETTINGS } from "./memory-set.ts";
import { asPrefix, followRename } from "./namespaces.ts";
import { readMemorySet } from "./storage.ts";

/** `target` is an id or a key in `namespace`. `repo` is set while the App still has access to that repository. */
export type MemoryLocation = { namespace: Namespace; target: string; repo?: Repo };

export async function locate(
  idOrKey: string,
  deps: Deps<"config" | "store" | "github" | "policies">,
): Promise<MemoryLocation> {
  if (ENTRY_ID.test(idOrKey)) return locateId(idOrKey, deps);

  const scope = scopeOf(idOrKey);
  const owner = splitKey(idOrKey).root.split("/").slice(1).join("/").replace(/\/+$/, "");
  if (scope === "repo") {
    const { namespace, repo } = await locateRepository(owner, deps);
    return { namespace, repo, target: followRename(namespace, idOrKey) };
  }
  if (scope === "tenant_shared") {
    if (!/^[1-9]\d{0,14}$/.test(owner))
      throw new Error(`tenant/ is followed by an installation's id, which familiard config explain shows.`);
    return { namespace: { scope, installationId: Number(owner) }, target: idOrKey };
  }
  if (scope === "familiar_global") {
    const stored = (await deps.store.memories.namespaces()).flatMap((namespace) =>
      "familiar" in namespace ? namespace.familiar : [],
    );
    const known = [...new Set([...deps.config.familiars.map(({ id }) => id), ...stored])];
    const familiar = known.find((id) => isSameKey(id, owner));
    if (!familiar)
      throw new Error(`There is no familiar "${owner}"; the known ones are ${known.join(", ")}.`);
    return { namespace: { scope, familiar }, target: idOrKey };
  }
  throw new Error(
    `${idOrKey} is neither an id nor a key. A key starts with repo/OWNER/NAME/, tenant/INSTALLATION/ or familiar/ID/.`,
  );
}

/** Turns the argument of `familiard memory list` into a key prefix: `acme/app` becomes `repo/acme/app/`. */
export function toPrefix(idOrKey: string): string {
  return scopeOf(idOrKey) ? asPrefix(idOrKey) : asPrefix(`repo/${idOrKey}`);
}

/** The memory settings for a location: its repository's policy, its installation's, or the operator's top-level one. */
export async function settingsAt(
  { namespace, repo }: MemoryLocation,
  { config, policies, github }: Deps<"config" | "github" | "policies">,
): Promise<MemorySettings> {
  if (repo) return (await policies.of(repo)).policy;
  if (namespace.scope === "repo") return NO_SETTINGS;
  if (namespace.scope === "familiar_global") return mergeLayers([globalLayer(config)], []).policy;

  const installation = (await github.installations()).find(({ id }) => id === namespace.installationId);
  if (!installation)
    throw new Error(
      `The App has no installation ${namespace.installationId}. familiard config explain shows the id.`,
    );
  return policies.ofInstallation(installation);
}

/** Builds a location in a known namespace. `repo` is left out if another repository has taken the name. */
export async function locateInNamespace(
  namespace: Namespace,
  target: string,
  github: GitHubApp,
): Promise<MemoryLocation> {
  if (namespace.scope !== "repo") return { namespace, target };
  const repo = await findRepository(github, namespace.names[0]);
  const isSameRepository = repo?.id === namespace.repoId && repo.installationId === namespace.installationId;
  return { namespace, target, repo: isSameRepository ? repo : undefined };
}

async function locateId(id: string, { store, github }: Deps<"store" | "github">): Promise<MemoryLocation> {
  for (const namespace of await store.memories.namespaces()) {
    if ((await readMemorySet(store.memories, namespace, NO_SETTINGS)).find(id).length === 0) continue;
    return locateInNamespace(namespace, id, github);
  }
  throw new Error(`There is no entry ${id}.`);
}

/**
 * Asks GitHub which repository has this name now. If none does, the store may still know one that was renamed or
 * removed from the installation.
 */
async function locateRepository(
  name: string,
  { store, github }: Deps<"store" | "github">,
): Promise<Pick<MemoryLocation, "namespace" | "repo">> {
  const repo = await findRepository(github, name);
  if (repo) return { repo, namespace: await store.memories.namespaceOf(repo) };

  const all = await store.memories.namespaces();
  const namespace = all.find((each) => each.scope === "repo" && isSameKey(each.names[0], name));
  if (namespace) return { namespace };
  const renamed = all.find(
    (each) => each.scope === "repo" && each.names.some((former) => isSameKey(former, name)),
  );
  throw renamed?.scope === "repo"
    ? new Error(`${name} is now called ${renamed.names[0]}.`)
    : notInstalled(name);
}
