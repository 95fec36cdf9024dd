import { createAppAuth } from "@octokit/auth-app";
import type { Octokit } from "@octokit/rest";
import type { Environment } from "../config/environment.ts";
import { DEFAULT_TIMINGS } from "../config/timings.ts";
import type { Remote } from "../git/git.ts";
import { PermanentError } from "../run/errors.ts";
import type { Repo } from "../run/thread.ts";
import { httpStatusOf } from "./errors.ts";
import type { RateLimitWatcher } from "./rate-limits.ts";
import { createOctokit, type Token, webUrlOf } from "./transport.ts";

/** Each token is limited to one repository, and to the permissions of one of these purposes. */
const TOKEN_PERMISSIONS = {
  api: { issues: "write", pull_requests: "write", checks: "write", contents: "read" },
  fetch: { contents: "read" },
  push: { contents: "write" },
  "push workflows": { contents: "write", workflows: "write" },
  logs: { actions: "read" },
  statuses: { statuses: "read" },
  "mark ready": { contents: "write", pull_requests: "write" },
} as const;

/** A token is replaced this long before it expires, to allow for slow requests and clock skew. */
const TOKEN_MARGIN_MS = 5 * 60_000;

type Purpose = keyof typeof TOKEN_PERMISSIONS;
type Minted = Token & { usableUntil: number };
type Options = { watchRateLimits?: RateLimitWatcher; lagMs?: number };

/** The App's bot account. */
export type Bot = { appId: number; login: string };

/**
 * An API client for one repository, authenticated as the App's installation. Spread `where` into a request's
 * parameters.
 */
export type RepoClient = { octokit: Octokit; where: { owner: string; repo: string }; bot(): Promise<Bot> };

export class GitHubApp {
  readonly site: URL;
  /** Authenticated as the App itself, for requests that concern no single repository. */
  readonly asApp: Octokit;
  readonly #apiUrl: string;
  readonly #watchRateLimits?: RateLimitWatcher;
  readonly #lagMs: number;
  readonly #tokens = new Map<string, Minted>();
  #bot?: Bot;
  #botUserId?: number;

  constructor(
    { GITHUB_API_URL, APP_ID, privateKey }: Pick<Environment, "GITHUB_API_URL" | "APP_ID" | "privateKey">,
    { watchRateLimits, lagMs = DEFAULT_TIMINGS.githubLagMs }: Options = {},
  ) {
    this.#lagMs = lagMs;
    this.site = webUrlOf(GITHUB_API_URL);
    this.#apiUrl = GITHUB_API_URL;
    this.#watchRateLimits = watchRateLimits;
    this.asApp = createOctokit(GITHUB_API_URL, {
      authStrategy: createAppAuth,
      auth: { appId: APP_ID, privateKey },
    });
  }

  async bot(): Promise<Bot> {
    if (!this.#bot) {
      const { data } = await this.asApp.apps.getAuthenticated();
      if (!data?.slug) throw new Error("GitHub did not say which App this is.");
      this.#bot = { appId: data.id, login: `${data.slug}[bot]` };
    }
    return this.#bot;
  }

  /** The email address that makes GitHub attribute a commit to the App. */
  async commitEmail(repo: Repo): Promise<string> {
    const { login } = await this.bot();
    this.#botUserId ??= (await this.client(repo).octokit.users.getByUsername({ username: login })).data.id;
    return this.emailOf(login, this.#botUserId);
  }

  emailOf(login: string, userId: number): string {
    return `${userId}+${login}@users.noreply.${this.site.hostname}`;
  }

  /** The client gets a valid token for each request, so it never expires. */
  client(repo: Repo, purpose: "api" | "logs" | "statuses" = "api"): RepoClient {
    let token: Token;
    const client = this.clientWith(repo, () => token);
    client.octokit.hook.wrap("request", async (request, options) => {
      const send = async () => {
        token = await this.#token(repo, purpose);
        return request(options);
      };
      try {
        return await send();
      } catch (error) {
        if (httpStatusOf(error) !== 401) throw error;
        this.#tokens.clear();
        return send();
      }
    });
    return client;
  }

  /** A client for a token that the caller holds, such as one that can push. */
  clientWith(repo: Repo, getToken: () => Token): RepoClient {
    const octokit = createOctokit(this.#apiUrl, {
      getToken,
      lagMs: this.#lagMs,
      onResponse: async (response, body) => this.#watchRateLimits?.(repo.installationId, response, body),
    });
    return { octokit, where: { owner: repo.owner, repo: repo.name }, bot: () => this.bot() };
  }

  async installations(): Promise<{ id: number; owner: string; isSuspended: boolean }[]> {
    const all = await this.asApp.paginate(this.asApp.apps.listInstallations, { per_page: 100 });
    return all.map(({ id, account, suspended_at }) => ({
      id,
      owner: account?.login ?? "",
      isSuspended: Boolean(suspended_at),
    }));
  }

  /** An installation's repositories. With `isFirstPageOnly`, at most a hundred. */
  async repositoriesOf(
    installationId: number,
    { isFirstPageOnly = false } = {},
  ): Promise<(Repo & { pushedAt: string })[]> {
    const {
      data: { token },
    } = await this.asApp.apps.createInstallationAccessToken({
      installation_id: installationId,
      permissions: { metadata: "read" },
    });
    const settledAt = Date.now() + this.#lagMs;
    const { apps, paginate } = createOctokit(this.#apiUrl, { getToken: () => ({ token, settledAt }) });
    const all = isFirstPageOnly
      ? (await apps.listReposAccessibleToInstallation({ per_page: 100 })).data.repositories
      : await paginate(apps.listReposAccessibleToInstallation, { per_page: 100 });
    return all.map((found) => ({ ...toRepo(found, installationId), pushedAt: found.pushed_at ?? "" }));
  }

  /** The id of the App's installation on an account. */
  async installationOf(account: string): Promise<number | undefined> {
    return (await this.installations()).find(({ owner }) => owner.toLowerCase() === account.toLowerCase())
      ?.id;
  }

  /**
   * Finds one of an installation's repositories by name, by requesting a token for it. Reading the repository would
   * not tell whether the App is installed on it: any token can read a public one, and a private one gives the same
   * 404 as a missing file.
   */
  async repositoryNamed(installationId: number, name: string): Promise<Repo | undefined> {
    try {
      const { data } = await this.asApp.apps.createInstallationAccessToken({
        installation_id: installationId,
        repositories: [name],
        permissions: { metadata: "read" },
      });
      const [found] = data.repositories ?? [];
      if (!found)
        throw new Error(`GitHub gave a token for ${name}, but did not say which repository that is.`);
      return toRepo(found, installationId);
    } catch (error) {
      if (httpStatusOf(error) === 422) return undefined;
      throw error;
    }
  }

  /** The repository's git remote with a token. A token that can push is never cached. */
  async remote(
    repo: Repo,
    url: string,
    purpose: "fetch" | "push" | "push workflows",
  ): Promise<Remote & Token> {
    const { origin } = this.site;
    if (URL.parse(url)?.origin !== origin) {
      throw new PermanentError(
        `The repository's clone URL is not on ${origin}, and a token is sent nowhere else.`,
      );
    }
    const { token, settledAt } = await (purpose === "fetch"
      ? this.#token(repo, purpose)
      : this.mint(repo, purpose));
    return { url, token, settledAt };
  }

  async #token(repo: Repo, purpose: Purpose): Promise<Token> {
    const key = `${repo.installationId}:${repo.id}:${purpose}`;
    const cached = this.#tokens.get(key);
    if (cached && cached.usableUntil > Date.now()) return cached;

    for (const [other, { usableUntil }] of this.#tokens) {
      if (usableUntil <= Date.now()) this.#tokens.delete(other);
    }
    const token = await this.mint(repo, purpose);
    this.#tokens.set(key, token);
    return token;
  }

  /** Gets a new token. GitHub answers 422 if the installation lacks one of its permissions. */
  async mint(repo: Repo, purpose: Purpose): Promise<Minted> {
    const { data } = await this.asApp.apps.createInstallationAccessToken({
      installation_id: repo.installationId,
      repository_ids: [repo.id],
      permissions: TOKEN_PERMISSIONS[purpose],
    });
    const usableUntil = Date.parse(data.expires_at) - TOKEN_MARGIN_MS;
    return { token: data.token, settledAt: Date.now() + this.#lagMs, usableUntil };
  }
}

export function toRepo(
  found: { id: number; name: string; owner: { login: string }; private: boolean },
  installationId: number,
): Repo {
  return {
    id: found.id,
    installationId,
    owner: found.owner.login,
    name: found.name,
    isPrivate: found.private,
  };
}
