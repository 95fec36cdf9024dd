import type { Config } from "../config/config.ts";
import { mergeLayers } from "../config/policy-rules.ts";
import type { GitHubApp } from "../github/app.ts";
import { findRepository, notInstalled } from "../github/repositories.ts";
import { viewShelf } from "../memory/editing.ts";
import { isSameKey, scopeOf, splitKey } from "../memory/keys.ts";
import { NO_TERMS, type Terms } from "../memory/shelf.ts";
import { asPrefix, underPresentName } from "../memory/spaces.ts";
import { ID } from "../memory/verdicts.ts";
import { generalLayer } from "../policy/layers.ts";
import type { Policies } from "../policy/policies.ts";
import type { Space } from "../store/memory-records.ts";
import type { Store } from "../store/store.ts";
import type { Repo } from "../store/trigger.ts";

export type Needs = { config: Config; store: Store; github: GitHubApp; policies: Policies };

/** Where an id or a key is. `repo` is there when GitHub still lets the App at it. */
export type Place = { space: Space; target: string; repo?: Repo };

export async function locate(typed: string, needs: Needs): Promise<Place> {
  if (ID.test(typed)) return locateId(typed, needs);

  const scope = scopeOf(typed);
  const owner = splitKey(typed).root.split("/").slice(1).join("/").replace(/\/+$/, "");
  if (scope === "repo") {
    const { space, repo } = await repositorySpace(owner, needs);
    return { space, repo, target: underPresentName(space, typed) };
  }
  if (scope === "tenant_shared") {
    if (!/^[1-9]\d{0,14}$/.test(owner))
      throw new Error(`tenant/ is followed by an installation's id, which familiard config explain shows.`);
    return { space: { scope, installationId: Number(owner) }, target: typed };
  }
  if (scope === "familiar_global") {
    const stored = (await needs.store.memories.spaces()).flatMap((space) =>
      "familiar" in space ? space.familiar : [],
    );
    const known = [...new Set([...needs.config.familiars.map(({ id }) => id), ...stored])];
    const familiar = known.find((id) => isSameKey(id, owner));
    if (!familiar)
      throw new Error(`There is no familiar "${owner}"; the known ones are ${known.join(", ")}.`);
    return { space: { scope, familiar }, target: typed };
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
export async function termsAt({ space, repo }: Place, { config, policies, github }: Needs): Promise<Terms> {
  if (repo) return (await policies.of(repo)).policy;
  if (space.scope === "repo") return NO_TERMS;
  if (space.scope === "familiar_global") return mergeLayers([generalLayer(config)], []).policy;

  const installation = (await github.installations()).find(({ id }) => id === space.installationId);
  if (!installation)
    throw new Error(
      `The App has no installation ${space.installationId}. familiard config explain shows the id.`,
    );
  return policies.ofInstallation(installation);
}

export async function placeIn(space: Space, target: string, github: GitHubApp): Promise<Place> {
  if (space.scope !== "repo") return { space, target };
  const repo = await findRepository(github, space.names[0]);
  const isSame = repo?.id === space.repoId && repo.installationId === space.installationId;
  return { space, target, repo: isSame ? repo : undefined };
}

async function locateId(id: string, { store, github }: Needs): Promise<Place> {
  for (const space of await store.memories.spaces()) {
    if ((await viewShelf(store.memories, space, NO_TERMS)).find(id).length === 0) continue;
    return placeIn(space, id, github);
  }
  throw new Error(`There is no entry ${id}.`);
}

/** GitHub says whose a name is now. The store knows those that were renamed, or have left the installation. */
async function repositorySpace(
  name: string,
  { store, github }: Needs,
): Promise<Pick<Place, "space" | "repo">> {
  const repo = await findRepository(github, name);
  if (repo) return { repo, space: await store.memories.spaceOf(repo) };

  const all = await store.memories.spaces();
  const space = all.find((each) => each.scope === "repo" && isSameKey(each.names[0], name));
  if (space) return { space };
  const renamed = all.find(
    (each) => each.scope === "repo" && each.names.some((former) => isSameKey(former, name)),
  );
  throw renamed?.scope === "repo"
    ? new Error(`${name} is now called ${renamed.names[0]}.`)
    : notInstalled(name);
}
