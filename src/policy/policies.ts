import type { Config } from "../config/config.ts";
import { ALLOW_LEVELS, type Policy } from "../config/policy.ts";
import { FileError } from "../config/text-file.ts";
import type { GitHubApp } from "../github/app.ts";
import { messageOf } from "../host/errors.ts";
import type { Access } from "../run/access.ts";
import { ConfigError, classify, TransientError } from "../run/errors.ts";
import type { Repo } from "../run/thread.ts";
import type { RepoNamespace } from "../store/memory-records.ts";
import type { Store } from "../store/store.ts";
import { inlineCode } from "../text/markdown.ts";
import { hostsNamedByOperator, isServed, layersOf, type PolicyFile, type PolicyFiles } from "./layers.ts";
import { type MergedPolicy, mergeLayers } from "./merge.ts";
import { isPolicyRepository, POLICY_REPOSITORY, readPolicyFile } from "./policy-file.ts";

/** The policy cannot be read, so nothing may run. */
export class UnreadablePolicy extends ConfigError {}

/**
 * The account's policy file has mistakes, and is private. It has blocks for other repositories, so the message has only
 * the lines. `whole` is for those who may read `repo`.
 */
export class MistakeInPrivatePolicy extends UnreadablePolicy {
  readonly repo: Repo;
  readonly whole: string;

  constructor(repo: Repo, { file, mistakes, message }: FileError) {
    const places = new Set(mistakes.map(({ line }) => `${file}${line ? `:${line}` : ""}: has a mistake`));
    super([...places, "Whoever can read that file sees more on the dashboard's Policy page."].join("\n"));
    this.repo = repo;
    this.whole = message;
  }
}

/** A repository's merged policy, with what was read to build it. */
export type EffectivePolicy = MergedPolicy & {
  operatorHosts: string[];
  namespace: RepoNamespace;
  files: PolicyFiles;
  hasPolicyRepository: boolean;
};

type Options = { config: Config; github: GitHubApp; store: Store };

/** Reads and merges a repository's policy. Nothing is cached, so a change takes effect at once. */
export class Policies {
  readonly #deps: Options;

  constructor(deps: Options) {
    this.#deps = deps;
  }

  /**
   * `repo` must have its current name. `proposed` replaces the repository's own file, to check a pull request's
   * version of it.
   */
  async of(repo: Repo, proposed?: PolicyFile): Promise<EffectivePolicy> {
    const { config, store } = this.#deps;
    if (!isServed(config, repo.owner)) {
      throw new UnreadablePolicy(`${repo.owner} is not among the operator's installations.`);
    }

    const isItselfPolicyRepo = isPolicyRepository(repo.name);
    const [policyRepo, ownFile, namespace] = await Promise.all([
      this.#policyRepository(repo).then(
        async (found) => found && { file: isItselfPolicyRepo ? undefined : await this.#readAccounts(found) },
      ),
      proposed ?? this.#read(repo),
      store.memories.namespaceOf(repo),
    ]);
    const files = isItselfPolicyRepo
      ? { installation: ownFile }
      : { installation: policyRepo?.file, repository: ownFile };
    const layers = layersOf(config, files, namespace.names);
    const operatorHosts = hostsNamedByOperator(layers);
    const merged = mergeLayers(layers, config.locked);
    // Only the usage page needs this, so a Redis that is full must not make the policy unreadable.
    if (!proposed)
      await store.spending.noteLimit(repo, merged.policy["limits.cost_per_month"]).catch(() => {});
    return {
      ...merged,
      operatorHosts,
      namespace,
      files,
      hasPolicyRepository: policyRepo !== undefined,
    };
  }

  /** The policy of an installation as a whole, without any repository's block. */
  async ofInstallation({ id, owner }: { id: number; owner: string }): Promise<Policy> {
    const { config } = this.#deps;
    const policyRepo = await this.#policyRepository({ installationId: id, owner });
    const files = { installation: policyRepo && (await this.#readAccounts(policyRepo)) };
    return mergeLayers(layersOf(config, files, [`${owner}/`]), config.locked).policy;
  }

  /**
   * Finds the account's `.github` repository. Losing access to it is an error, because its denials would otherwise
   * vanish silently.
   */
  async #policyRepository({
    installationId,
    owner,
  }: Pick<Repo, "installationId" | "owner">): Promise<Repo | undefined> {
    const { github, store } = this.#deps;
    const name = `${owner}/${POLICY_REPOSITORY}`;
    const [found, wasReadable] = await Promise.all([
      github.repositoryNamed(installationId, POLICY_REPOSITORY).catch(rethrowAsUnreadable(name)),
      store.installations.hadPolicyRepository(installationId),
    ]);
    if (found && !wasReadable) await store.installations.setHadPolicyRepository(installationId, true);
    if (found || !wasReadable) return found;
    throw new UnreadablePolicy(
      `${name} holds the policy of this installation, and the App can no longer read it.\n` +
        `An admin can give the App access to it again. To go on without it, the operator runs: familiard config detach ${owner}`,
    );
  }

  #readAccounts(repo: Repo): Promise<PolicyFile | undefined> {
    return this.#read(repo).catch((error) => {
      const isPrivateMistake = repo.isPrivate && error.cause instanceof FileError;
      throw isPrivateMistake ? new MistakeInPrivatePolicy(repo, error.cause) : error;
    });
  }

  #read(repo: Repo): Promise<PolicyFile | undefined> {
    return readPolicyFile(this.#deps.github.client(repo)).catch(
      rethrowAsUnreadable(`familiars.yml in ${repo.owner}/${repo.name}`),
    );
  }
}

/** Returns a `catch` handler that gives a failure to read `what` its error type. */
function rethrowAsUnreadable(what: string) {
  return (cause: unknown): never => {
    if (cause instanceof FileError) throw new UnreadablePolicy(cause.message, { cause });
    const message = `GitHub did not let us read ${what}: ${messageOf(cause)}`;
    throw new (classify(cause) === "fail" ? UnreadablePolicy : TransientError)(message, { cause });
  };
}

/** Returns the reply to a requester whom the policy does not let start a run. `name` is the familiar's display name. */
export function refusalOf(
  { policy, origins }: MergedPolicy,
  { needsAllow }: Access,
  name: string,
): string | undefined {
  if (ALLOW_LEVELS.indexOf(policy.allow) < ALLOW_LEVELS.indexOf(needsAllow)) {
    return `${name} takes requests only from people with ${policy.allow} access to this repository. Ask a maintainer to make this one.`;
  }
  if (policy.enabled) return undefined;
  return `${name} is switched off here: \`enabled\` is false in ${inlineCode(origins.get("enabled")?.setBy.join() ?? "")}.`;
}
