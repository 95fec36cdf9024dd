import type { Config } from "../config/config.ts";
import { type InstallationFile, named, type PolicyBlock } from "../config/policy.ts";
import type { Layer, Level } from "./merge.ts";

const OPERATOR_FILE = "familiard.yml";

/** A `familiars.yml` that was read. `name` has its repository too. */
export type PolicyFile = { name: string; content: InstallationFile };

export type PolicyFiles = { installation?: PolicyFile; repository?: PolicyFile };

/** Whether the operator serves an account. */
export function isServed({ installations }: Config, owner: string): boolean {
  return installations === undefined || named(installations, owner) !== undefined;
}

/** The layer that holds for every repository. */
export function generalLayer({ policy }: Config): Layer {
  return { level: "operator", name: `${OPERATOR_FILE}, policy`, block: policy };
}

/**
 * Every block that applies to a repository, given its `owner/name`s with the current one first. A former name
 * may be another repository's by now, so its blocks can only tighten. Where the present name has a block of its
 * own, only their denials follow.
 */
export function layersOf(
  config: Config,
  files: PolicyFiles,
  [current, ...former]: [string, ...string[]],
): Layer[] {
  const layers = layersUnder(current, config, files);
  const followed = former
    .flatMap((name) => layersUnder(name, config, files))
    .filter(({ name }) => !layers.some((layer) => layer.name === name))
    .map((layer) => {
      const isReplaced = layers.some(({ level, name }) => level === layer.level && /[ .]repos\./.test(name));
      const block = isReplaced ? { memory: { denied: layer.block.memory?.denied } } : layer.block;
      return { ...layer, block, onlyTightens: true };
    });
  return [...layers, ...followed];
}

/** Only these can open a private address. */
export function hostsNamedByOperator(layers: Layer[]): string[] {
  const own = layers.filter(({ level, onlyTightens }) => level === "operator" && !onlyTightens);
  return own.flatMap(({ block: { network } }) => [...(network?.setup ?? []), ...(network?.run ?? [])]);
}

function layersUnder(fullName: string, config: Config, { installation, repository }: PolicyFiles): Layer[] {
  const [owner = "", repo = ""] = fullName.split("/");
  const account = named(config.installations, owner);
  const layer = (level: Level, name: string, block: PolicyBlock | undefined) =>
    block ? [{ level, name, block }] : [];
  return [
    generalLayer(config),
    ...layer("operator", `${OPERATOR_FILE}, installations.${owner}`, account?.policy),
    ...layer(
      "operator",
      `${OPERATOR_FILE}, installations.${owner}.repos.${repo}`,
      named(account?.repos, repo)?.policy,
    ),
    ...layer("installation", `${installation?.name}`, installation?.content),
    ...layer(
      "installation",
      `${installation?.name}, repos.${repo}`,
      named(installation?.content.repos, repo),
    ),
    ...layer("repository", `${repository?.name}`, repository?.content),
  ];
}
