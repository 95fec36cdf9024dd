import { createAppAuth } from "@octokit/auth-app";
import { Octokit } from "@octokit/rest";
import type { Environment } from "../config/environment.ts";
import type { Remote } from "../git/git.ts";
import type { Repo } from "../store/trigger.ts";
import { statusOf } from "./errors.ts";

/** Every token is narrowed to one repository, and to one of these. */
const PURPOSES = {
  api: { issues: "write", pull_requests: "write", checks: "write", contents: "read" },
  fetch: { contents: "read" },
  push: { contents: "write" },
} as const;

/** Room for a slow request, and for our clock to differ from GitHub's. */
const TOKEN_MARGIN_MS = 5 * 60_000;
const REQUEST_TIMEOUT_MS = 30_000;

type Purpose = keyof typeof PURPOSES;
type Token = { value: string; usableUntil: number };

/** The App as it appears on GitHub. */
export type Bot = { appId: number; login: string };

/** One repository's API, as the App's installation. */
export type RepoClient = { octokit: Octokit; where: { owner: string; repo: string }; bot(): Promise<Bot> };

export class GitHubApp {
  readonly #apiUrl: URL;
  readonly #asApp: Octokit;
  readonly #tokens = new Map<string, Token>();
  #bot?: Bot;
  #commitEmail?: string;

  constructor({
    GITHUB_API_URL,
    APP_ID,
    privateKey,
  }: Pick<Environment, "GITHUB_API_URL" | "APP_ID" | "privateKey">) {
    this.#apiUrl = new URL(GITHUB_API_URL);
    this.#asApp = new Octokit({
      ...this.#options(),
      authStrategy: createAppAuth,
      auth: { appId: APP_ID, privateKey },
    });
  }

  async bot(): Promise<Bot> {
    if (!this.#bot) {
      const { data } = await this.#asApp.apps.getAuthenticated();
      if (!data?.slug) throw new Error("GitHub did not say which App this is.");
      this.#bot = { appId: data.id, login: `${data.slug}[bot]` };
    }
    return this.#bot;
  }

  /** The address that makes GitHub show a commit as the App's. */
  async commitEmail(repo: Repo): Promise<string> {
    if (!this.#commitEmail) {
      const { login } = await this.bot();
      const { data } = await this.client(repo).octokit.users.getByUsername({ username: login });
      this.#commitEmail = `${data.id}+${login}@users.noreply.${this.#site().hostname}`;
    }
    return this.#commitEmail;
  }

  /** The client takes a token for each request, so it can be kept for any length of time. */
  client(repo: Repo): RepoClient {
    const octokit = new Octokit(this.#options());
    octokit.hook.wrap("request", async (request, options) => {
      const send = async () => {
        options.headers.authorization = `token ${await this.#apiToken(repo)}`;
        return request(options);
      };
      try {
        return await send();
      } catch (error) {
        if (statusOf(error) !== 401) throw error;
        this.#tokens.clear();
        return send();
      }
    });
    return { octokit, where: { owner: repo.owner, repo: repo.name }, bot: () => this.bot() };
  }

  async installations(): Promise<{ id: number; owner: string }[]> {
    const all = await this.#asApp.paginate(this.#asApp.apps.listInstallations, { per_page: 100 });
    return all.map(({ id, account }) => ({ id, owner: account?.login ?? "" }));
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
      const { data } = await this.#asApp.apps.createInstallationAccessToken({
        installation_id: installationId,
        repositories: [name],
        permissions: { metadata: "read" },
      });
      const [found] = data.repositories ?? [];
      if (!found)
        throw new Error(`GitHub gave a token for ${name}, but did not say which repository that is.`);
      return {
        id: found.id,
        installationId,
        owner: found.owner.login,
        name: found.name,
        isPrivate: found.private,
      };
    } catch (error) {
      if (statusOf(error) === 422) return undefined;
      throw error;
    }
  }

  /** The repository's git remote, with a token made just now. */
  async remote(repo: Repo, url: string, purpose: "fetch" | "push"): Promise<Remote> {
    const { origin } = this.#site();
    if (URL.parse(url)?.origin !== origin) {
      throw new Error(`The repository's clone URL is not on ${origin}, and a token is sent nowhere else.`);
    }
    return { url, token: (await this.#mint(repo, purpose)).value };
  }

  async #apiToken(repo: Repo): Promise<string> {
    const key = `${repo.installationId}:${repo.id}`;
    const cached = this.#tokens.get(key);
    if (cached && cached.usableUntil > Date.now()) return cached.value;

    for (const [other, { usableUntil }] of this.#tokens) {
      if (usableUntil <= Date.now()) this.#tokens.delete(other);
    }
    const token = await this.#mint(repo, "api");
    this.#tokens.set(key, token);
    return token.value;
  }

  async #mint(repo: Repo, purpose: Purpose): Promise<Token> {
    const { data } = await this.#asApp.apps.createInstallationAccessToken({
      installation_id: repo.installationId,
      repository_ids: [repo.id],
      permissions: PURPOSES[purpose],
    });
    return { value: data.token, usableUntil: Date.parse(data.expires_at) - TOKEN_MARGIN_MS };
  }

  /** Where git is served. On github.com and ghe.com the API has a host of its own; on Enterprise Server, a path. */
  #site(): URL {
    const { origin, pathname } = this.#apiUrl;
    return new URL(pathname === "/" ? origin.replace("://api.", "://") : origin);
  }

  #options() {
    const silent = () => {};
    const fetchFromGitHub = async (url: string, init: RequestInit) => {
      // The address of a list's next page comes from a response.
      if (new URL(url).origin !== this.#apiUrl.origin)
        throw new Error(`${url} is not on the configured GitHub.`);
      const response = await fetch(url, { ...init, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) });
      // Octokit takes a body that breaks off for an empty one. Here, that is a failed request.
      await response.clone().arrayBuffer();
      return response;
    };
    return {
      baseUrl: this.#apiUrl.href.replace(/\/$/, ""),
      userAgent: "familiard",
      request: { fetch: fetchFromGitHub },
      log: { debug: silent, info: silent, warn: silent, error: silent },
    };
  }
}
