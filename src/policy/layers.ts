// Collects the blocks of policy that apply to a repository: the operator's, the installation's and its own.

import type { Config } from "../config/config.ts";
import { findByName, type InstallationFile, type PolicyBlock } from "../config/policy.ts";
import type { Layer, Level } from "./merge.ts";

const OPERATOR_FILE = "familiard.yml";

/** A parsed `familiars.yml`. `name` is its full path, starting with `owner/repo`. */
export type PolicyFile = { name: string; content: InstallationFile };

export type PolicyFiles = { installation?: PolicyFile; repository?: PolicyFile };

/** Whether an account may use this server. Without `installations` in `familiard.yml`, every account may. */
export function isServed({ installations }: Config, owner: string): boolean {
  return installations === undefined || findByName(installations, owner) !== undefined;
}

/** The operator's top-level `policy`, which applies to every repository. */
export function globalLayer({ policy }: Config): Layer {
  return { level: "operator", name: `${OPERATOR_FILE}, policy`, block: policy };
}

/**
 * Returns every layer that applies to a repository, given its current `owner/name` and its former ones.
 *
 * Blocks written for a former name still apply, so that a rename cannot escape them. They can only tighten, because
 * another repository may have that name by now. If the current name has its own block at the same level, only their
 * `memory.denied` carries over.
 */
export function layersOf(
  config: Config,
  files: PolicyFiles,
  [current, ...former]: [string, ...string[]],
): Layer[] {
  const layers = layersForName(current, config, files);
  const carriedOver = former
    .flatMap((name) => layersForName(name, config, files))
    .filter(({ name }) => !layers.some((layer) => layer.name === name))
    .map((layer) => {
      const isReplaced = layers.some(({ level, name }) => level === layer.level && /[ .]repos\./.test(name));
      const block = isReplaced ? { memory: { denied: layer.block.memory?.denied } } : layer.block;
      return { ...layer, block, onlyTightens: true };
    });
  return [...layers, ...carriedOver];
}

/** The hosts in the operator's own file. A private address is reachable only if it is among them. */
export function hostsNamedByOperator(layers: Layer[]): string[] {
  const operatorLayers = layers.filter(({ level, onlyTightens }) => level === "operator" && !onlyTightens);
  return operatorLayers.flatMap(({ block: { network } }) => [
    ...(network?.setup ?? []),
    ...(network?.run ?? []),
  ]);
}

function layersForName(fullName: string, config: Config, { installation, repository }: PolicyFiles): Layer[] {
  const [owner = "", repo = ""] = fullName.split("/");
  const account = findByName(config.installations, owner);
  const layer = (level: Level, name: string, block: PolicyBlock | undefined) =>
    block ? [{ level, name, block }] : [];
  return [
    globalLayer(config),
    ...layer("operator", `${OPERATOR_FILE}, installations.${owner}`, account?.policy),
    ...layer(
      "operator",
      `${OPERATOR_FILE}, installations.${owner}.repos.${repo}`,
      findByName(account?.repos, repo)?.policy,
    ),
    ...layer("installation", `${installation?.name}`, installation?.content),
    ...layer(
      "installation",
      `${installation?.name}, repos.${repo}`,
      findByName(installation?.content.repos, repo),
    ),
    ...layer("repository", `${repository?.name}`, repository?.content),
  ];
}
