import { isSameKey, scopeOf, splitKey } from "../config/memory-keys.ts";
import type { Deps } from "../deps.ts";
import type { GitHubApp } from "../github/app.ts";
import { findRepository, notInstalled } from "../github/repositories.ts";
import { generalLayer } from "../policy/layers.ts";
import { mergeLayers } from "../policy/merge.ts";
import type { Repo } from "../run/trigger.ts";
import type { Namespace } from "../store/memory-records.ts";
import { readMemorySet } from "./editing.ts";
import { type MemorySettings, NO_SETTINGS } from "./memory-set.ts";
import { asPrefix, underPresentName } from "./namespaces.ts";
import { ID } from "./verdicts.ts";

/** Where an id or a key is. `repo` is there when GitHub still lets the App at it. */
export type MemoryLocation = { namespace: Namespace; target: string; repo?: Repo };

export async function locate(
  typed: string,
  deps: Deps<"config" | "store" | "github" | "policies">,
): Promise<MemoryLocation> {
  if (ID.test(typed)) return locateId(typed, deps);

  const scope = scopeOf(typed);
  const owner = splitKey(typed).root.split("/").slice(1).join("/").replace(/\/+$/, "");
  if (scope === "repo") {
    const { namespace, repo } = await repositorySpace(owner, deps);
    return { namespace, repo, target: underPresentName(namespace, typed) };
  }
  if (scope === "tenant_shared") {
    if (!/^[1-9]\d{0,14}$/.test(owner))
      throw new Error(`tenant/ is followed by an installation's id, which familiard config explain shows.`);
    return { namespace: { scope, installationId: Number(owner) }, target: typed };
  }
  if (scope === "familiar_global") {
    const stored = (await deps.store.memories.namespaces()).flatMap((namespace) =>
      "familiar" in namespace ? namespace.familiar : [],
    );
    const known = [...new Set([...deps.config.familiars.map(({ id }) => id), ...stored])];
    const familiar = known.find((id) => isSameKey(id, owner));
    if (!familiar)
      throw new Error(`There is no familiar "${owner}"; the known ones are ${known.join(", ")}.`);
    return { namespace: { scope, familiar }, target: typed };
  }
  throw new Error(
    `${typed} is neither an id nor a key. A key starts with repo/OWNER/NAME/, tenant/INSTALLATION/ or familiar/ID/.`,
  );
}

/** What `list` was given, as a prefix of keys. */
export function toPrefix(typed: string): string {
  return scopeOf(typed) ? asPrefix(typed) : asPrefix(`repo/${typed}`);
}

/** A repository's policy, an installation's, or else the operator's general one. */
export async function settingsAt(
  { namespace, repo }: MemoryLocation,
  { config, policies, github }: Deps<"config" | "store" | "github" | "policies">,
): Promise<MemorySettings> {
  if (repo) return (await policies.of(repo)).policy;
  if (namespace.scope === "repo") return NO_SETTINGS;
  if (namespace.scope === "familiar_global") return mergeLayers([generalLayer(config)], []).policy;

  const installation = (await github.installations()).find(({ id }) => id === namespace.installationId);
  if (!installation)
    throw new Error(
      `The App has no installation ${namespace.installationId}. familiard config explain shows the id.`,
    );
  return policies.ofInstallation(installation);
}

export async function placeIn(
  namespace: Namespace,
  target: string,
  github: GitHubApp,
): Promise<MemoryLocation> {
  if (namespace.scope !== "repo") return { namespace, target };
  const repo = await findRepository(github, namespace.names[0]);
  const isSame = repo?.id === namespace.repoId && repo.installationId === namespace.installationId;
  return { namespace, target, repo: isSame ? repo : undefined };
}

async function locateId(
  id: string,
  { store, github }: Deps<"config" | "store" | "github" | "policies">,
): Promise<MemoryLocation> {
  for (const namespace of await store.memories.namespaces()) {
    if ((await readMemorySet(store.memories, namespace, NO_SETTINGS)).find(id).length === 0) continue;
    return placeIn(namespace, id, github);
  }
  throw new Error(`There is no entry ${id}.`);
}

/** GitHub says whose a name is now. The store knows those that were renamed, or have left the installation. */
async function repositorySpace(
  name: string,
  { store, github }: Deps<"config" | "store" | "github" | "policies">,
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
