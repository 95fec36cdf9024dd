import { createAppAuth } from "@octokit/auth-app";
import type { Octokit } from "@octokit/rest";
import type { Environment } from "../config/environment.ts";
import type { Remote } from "../git/git.ts";
import { PermanentError } from "../run/errors.ts";
import type { Repo } from "../run/trigger.ts";
import { httpStatusOf } from "./errors.ts";
import type { RateWatcher } from "./rate-limits.ts";
import { createOctokit, siteOf } from "./transport.ts";

/** Every token is narrowed to one repository, and to one of these. */
const PURPOSES = {
  api: { issues: "write", pull_requests: "write", checks: "write", contents: "read" },
  fetch: { contents: "read" },
  push: { contents: "write" },
  "push workflows": { contents: "write", workflows: "write" },
  logs: { actions: "read" },
} as const;

/** Room for a slow request, and for our clock to differ from GitHub's. */
const TOKEN_MARGIN_MS = 5 * 60_000;

type Purpose = keyof typeof PURPOSES;
type Token = { value: string; usableUntil: number };

/** The App as it appears on GitHub. */
export type Bot = { appId: number; login: string };

/** One repository's API, as the App's installation. */
export type RepoClient = { octokit: Octokit; where: { owner: string; repo: string }; bot(): Promise<Bot> };

export class GitHubApp {
  readonly site: URL;
  /** For what concerns the App itself, and no repository. */
  readonly asApp: Octokit;
  readonly #apiUrl: string;
  readonly #watch?: RateWatcher;
  readonly #tokens = new Map<string, Token>();
  #bot?: Bot;
  #botUserId?: number;

  constructor(
    { GITHUB_API_URL, APP_ID, privateKey }: Pick<Environment, "GITHUB_API_URL" | "APP_ID" | "privateKey">,
    watch?: RateWatcher,
  ) {
    this.site = siteOf(GITHUB_API_URL);
    this.#apiUrl = GITHUB_API_URL;
    this.#watch = watch;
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

  /** The address that makes GitHub show a commit as the App's. */
  async commitEmail(repo: Repo): Promise<string> {
    const { login } = await this.bot();
    this.#botUserId ??= (await this.client(repo).octokit.users.getByUsername({ username: login })).data.id;
    return this.emailOf(login, this.#botUserId);
  }

  emailOf(login: string, userId: number): string {
    return `${userId}+${login}@users.noreply.${this.site.hostname}`;
  }

  /** The client takes a token for each request, so it can be kept for any length of time. */
  client(repo: Repo, purpose: "api" | "logs" = "api"): RepoClient {
    const octokit = createOctokit(this.#apiUrl, {
      onResponse: async (response, body) => this.#watch?.(repo.installationId, response, body),
    });
    octokit.hook.wrap("request", async (request, options) => {
      const send = async () => {
        options.headers.authorization = `token ${await this.#token(repo, purpose)}`;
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
    return { octokit, where: { owner: repo.owner, repo: repo.name }, bot: () => this.bot() };
  }

  async installations(): Promise<{ id: number; owner: string }[]> {
    const all = await this.asApp.paginate(this.asApp.apps.listInstallations, { per_page: 100 });
    return all.map(({ id, account }) => ({ id, owner: account?.login ?? "" }));
  }

  /** The first hundred of an installation's repositories. */
  async repositoriesOf(installationId: number): Promise<Repo[]> {
    const {
      data: { token },
    } = await this.asApp.apps.createInstallationAccessToken({
      installation_id: installationId,
      permissions: { metadata: "read" },
    });
    const octokit = createOctokit(this.#apiUrl, { auth: token });
    const { data } = await octokit.apps.listReposAccessibleToInstallation({ per_page: 100 });
    return data.repositories.map((found) => toRepo(found, installationId));
  }

  /** The id of the App's installation on an account. */
  async installationOf(account: string): Promise<number | undefined> {
    return (await this.installations()).find(({ owner }) => owner.toLowerCase() === account.toLowerCase())
      ?.id;
  }

  /**
   * One of an installation's repositories, by its name alone. Reading cannot tell whether it is one: a public
   * repository is open to any token, and a private one gives the 404 of a missing file. Asking for a token can.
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

  /** The repository's git remote, and a token for it. One that can push is made just now. */
  async remote(repo: Repo, url: string, purpose: "fetch" | "push" | "push workflows"): Promise<Remote> {
    const { origin } = this.site;
    if (URL.parse(url)?.origin !== origin) {
      throw new PermanentError(
        `The repository's clone URL is not on ${origin}, and a token is sent nowhere else.`,
      );
    }
    return {
      url,
      token: purpose === "fetch" ? await this.#token(repo, purpose) : (await this.#mint(repo, purpose)).value,
    };
  }

  async #token(repo: Repo, purpose: Purpose): Promise<string> {
    const key = `${repo.installationId}:${repo.id}:${purpose}`;
    const cached = this.#tokens.get(key);
    if (cached && cached.usableUntil > Date.now()) return cached.value;

    for (const [other, { usableUntil }] of this.#tokens) {
      if (usableUntil <= Date.now()) this.#tokens.delete(other);
    }
    const token = await this.#mint(repo, purpose);
    this.#tokens.set(key, token);
    return token.value;
  }

  async #mint(repo: Repo, purpose: Purpose): Promise<Token> {
    const { data } = await this.asApp.apps.createInstallationAccessToken({
      installation_id: repo.installationId,
      repository_ids: [repo.id],
      permissions: PURPOSES[purpose],
    });
    return { value: data.token, usableUntil: Date.parse(data.expires_at) - TOKEN_MARGIN_MS };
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
