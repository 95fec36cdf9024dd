import type { Config } from "../config/config.ts";
import { FileError } from "../config/file-error.ts";
import { ALLOW_LEVELS, type Policy } from "../config/policy.ts";
import type { GitHubApp } from "../github/app.ts";
import { messageOf } from "../host/errors.ts";
import { ConfigError, classify, TransientError } from "../run/errors.ts";
import type { Access } from "../run/run.ts";
import type { Repo } from "../run/trigger.ts";
import type { RepoNamespace } from "../store/memory-records.ts";
import type { Store } from "../store/store.ts";
import { inlineCode } from "../text/markdown.ts";
import { hostsNamedByOperator, isServed, layersOf, type PolicyFile, type PolicyFiles } from "./layers.ts";
import { type Merged, mergeLayers } from "./merge.ts";
import { isPolicyRepository, POLICY_REPOSITORY, readPolicyFile } from "./policy-file.ts";

/** The policy cannot be known, so nothing may run. */
export class UnreadablePolicy extends ConfigError {}

export type EffectivePolicy = Merged & {
  operatorHosts: string[];
  namespace: RepoNamespace;
  files: PolicyFiles;
  hasPolicyRepository: boolean;
};

type Options = { config: Config; github: GitHubApp; store: Store };

/** Reads a repository's policy from all its layers. Nothing is cached, so that a change holds at once. */
export class Policies {
  readonly #deps: Options;

  constructor(deps: Options) {
    this.#deps = deps;
  }

  /** `repo` must have its present name. With `proposed`, that stands in for the repository's own file. */
  async of(repo: Repo, proposed?: PolicyFile): Promise<EffectivePolicy> {
    const { config, store } = this.#deps;
    if (!isServed(config, repo.owner)) {
      throw new UnreadablePolicy(`${repo.owner} is not among the operator's installations.`);
    }

    const isOwnHome = isPolicyRepository(repo.name);
    const [home, own, namespace] = await Promise.all([
      this.#policyRepository(repo).then(
        async (found) => found && { file: isOwnHome ? undefined : await this.#read(found) },
      ),
      proposed ?? this.#read(repo),
      store.memories.namespaceOf(repo),
    ]);
    const files = isOwnHome ? { installation: own } : { installation: home?.file, repository: own };
    const layers = layersOf(config, files, namespace.names);
    const operatorHosts = hostsNamedByOperator(layers);
    return {
      ...mergeLayers(layers, config.locked),
      operatorHosts,
      namespace,
      files,
      hasPolicyRepository: home !== undefined,
    };
  }

  /** What holds for an installation as a whole. */
  async ofInstallation({ id, owner }: { id: number; owner: string }): Promise<Policy> {
    const { config } = this.#deps;
    const home = await this.#policyRepository({ installationId: id, owner });
    const files = { installation: home && (await this.#read(home)) };
    return mergeLayers(layersOf(config, files, [`${owner}/`]), config.locked).policy;
  }

  /** Once it has been readable it must stay so, or its denials would vanish without a word. */
  async #policyRepository({
    installationId,
    owner,
  }: Pick<Repo, "installationId" | "owner">): Promise<Repo | undefined> {
    const { github, store } = this.#deps;
    const name = `${owner}/${POLICY_REPOSITORY}`;
    const [found, had] = await Promise.all([
      github.repositoryNamed(installationId, POLICY_REPOSITORY).catch(unreadable(name)),
      store.installations.hadPolicyRepository(installationId),
    ]);
    if (found && !had) await store.installations.setHadPolicyRepository(installationId, true);
    if (found || !had) return found;
    throw new UnreadablePolicy(
      `${name} holds the policy of this installation, and the App can no longer read it.\n` +
        `An admin can give the App access to it again. To go on without it, the operator runs: familiard config detach ${owner}`,
    );
  }

  #read(repo: Repo): Promise<PolicyFile | undefined> {
    return readPolicyFile(this.#deps.github.client(repo)).catch(
      unreadable(`familiars.yml in ${repo.owner}/${repo.name}`),
    );
  }
}

function unreadable(what: string) {
  return (cause: unknown): never => {
    if (cause instanceof FileError) throw new UnreadablePolicy(cause.message, { cause });
    const message = `GitHub did not let us read ${what}: ${messageOf(cause)}`;
    throw new (classify(cause) === "fail" ? UnreadablePolicy : TransientError)(message, { cause });
  };
}

/** Why the policy keeps someone from starting a run, if it does. `name` is the familiar's. */
export function refusalOf(
  { policy, origins }: Merged,
  { needsAllow }: Access,
  name: string,
): string | undefined {
  if (ALLOW_LEVELS.indexOf(policy.allow) < ALLOW_LEVELS.indexOf(needsAllow)) {
    return `${name} takes requests only from people with ${policy.allow} access to this repository. Ask a maintainer to make this one.`;
  }
  if (policy.enabled) return undefined;
  return `${name} is switched off here: \`enabled\` is false in ${inlineCode(origins.get("enabled")?.setBy.join() ?? "")}.`;
}
