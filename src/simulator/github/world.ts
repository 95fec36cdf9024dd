// The state of the simulated GitHub.

import { MANIFEST } from "../../github/manifest.ts";

export type User = { id: number; login: string; type: "User" | "Bot" };

type Role = "admin" | "maintain" | "write" | "triage" | "read";

export type Comment = {
  id: number;
  user: User | null;
  body: string;
  created_at?: string;
  updated_at?: string;
  reactions?: string[];
  minimized?: { reason: string };
};

export type ReviewComment = Comment & {
  reviewId: number | null;
  path: string;
  line: number;
  diffHunk: string;
  /** Further fields about its place, as GitHub names them. */
  place?: Record<string, unknown>;
  inReplyTo?: number;
  isResolved?: boolean;
};

export type Review = Comment & { state: "COMMENTED" | "APPROVED" | "CHANGES_REQUESTED" };

type Pull = {
  head: string;
  base: string;
  draft: boolean;
  isFork: boolean;
  isMerged?: boolean;
  reviewers?: string[];
  reviews: Review[];
  comments: ReviewComment[];
};

/** As on GitHub, a pull request is an issue with extra fields. */
export type Issue = {
  id: number;
  number: number;
  user: User | null;
  title: string;
  body: string | null;
  state: "open" | "closed";
  isLocked?: boolean;
  isDeleted?: boolean;
  /** The number of the issue of which it is a sub-issue. */
  parent?: number;
  assignees: User[];
  labels: string[];
  comments: Comment[];
  reactions?: string[];
  updatedAt?: string;
  pull?: Pull;
};

export type PullIssue = Issue & { pull: Pull };

export type CheckRun = {
  id: number;
  name: string;
  head_sha: string;
  external_id?: string;
  status?: string;
  conclusion?: string;
  /** The App that made the check run. By default, ours. */
  app?: { id: number; slug: string };
  log?: string;
  /** For a job of GitHub Actions. Each run of a workflow has a check suite of its own. */
  check_suite?: { id: number };
  workflowId?: number;
  output?: { title: string; summary: string; annotations?: unknown[] };
};

type CommitStatus = { sha: string; context: string; state: string; description: string };

/** `branches` and `except` are patterns. With `isClassic` it is a branch protection, which only GraphQL shows. */
export type Ruleset = {
  branches: string[];
  except?: string[];
  rules: { type: string; parameters?: { operator?: string; pattern?: string; negate?: boolean } }[];
  isClassic?: boolean;
  /** Whether the App is on its bypass list. */
  isBypassed?: boolean;
};

export type Repository = {
  id: number;
  owner: string;
  name: string;
  /** Each is an `owner/name`. It redirects here until another repository takes it. */
  formerNames: string[];
  /** Whether the repository is among those selected for its owner's installation. */
  isSelected: boolean;
  isPrivate: boolean;
  defaultBranch: string;
  allowsDrafts: boolean;
  gitDir: string;
  pushedAt?: string;
  roles: Record<string, Role>;
  issues: Issue[];
  checkRuns: CheckRun[];
  statuses: CommitStatus[];
  rulesets: Ruleset[];
};

export const APP = { id: 4242, slug: "familiard-demo" };

export class World {
  readonly repositories: Repository[] = [];
  /** The App's installations, by account. */
  readonly installations = new Map<string, number>();
  readonly #users = new Map<string, User>();
  /** The App's permissions and events, at first those of `app.yml`. */
  readonly granted = { ...MANIFEST.default_permissions };
  events = [...MANIFEST.default_events];
  /** The account to which the App is private, if it is. */
  privateTo?: string;
  /** Where a sign-in leads back to. Until it is set, any address is taken. */
  callbackUrl?: string;
  /** The bytes of what people have attached, by its UUID. */
  readonly attachments = new Map<string, Buffer>();
  /** Enterprise Server signs commits only if its admin has turned that on. */
  signsCommits = true;
  /**
   * GitHub's bad habits, all off at first: how long a new token is refused, how long reads lag behind a write, and which of
   * the GraphQL requests get a rate limit.
   */
  habits = { tokenDelayMs: 0, lagMs: 0, graphqlLimitEvery: 0 };
  readonly #madeAt = new Map<number, number>();
  hasRateLimits = true;
  /** The user who is signed in to GitHub in the browser. They have authorized the App, so OAuth redirects at once. */
  signedIn?: string;
  #lastId = 1000;
  #clockOffsetMs = 0;
  /** The server's base URL. */
  url = "";

  nextId(): number {
    this.#lastId += 1;
    if (this.habits.lagMs > 0) this.#madeAt.set(this.#lastId, Date.now());
    return this.#lastId;
  }

  /** Whether something was made so recently that GitHub's reads do not show it yet. */
  isLagging(id: number): boolean {
    return Date.now() < (this.#madeAt.get(id) ?? 0) + this.habits.lagMs;
  }

  /** Uploads a file as a person would, and returns the address for their Markdown. */
  attach(bytes: Buffer): string {
    const id = crypto.randomUUID();
    this.attachments.set(id, bytes);
    return `${this.url}/user-attachments/assets/${id}`;
  }

  now(): number {
    return Date.now() + this.#clockOffsetMs;
  }

  /** The current time in GitHub's format, in whole seconds. */
  timestamp(): string {
    return new Date(this.now()).toISOString().replace(/\.\d+/, "");
  }

  /** The fields that every new comment has. */
  newComment(user: User, body: string): Comment {
    return { id: this.nextId(), user, body, created_at: this.timestamp(), updated_at: this.timestamp() };
  }

  /** Advances the simulated clock, which governs tokens, rate limits and timestamps. */
  skip(ms: number): void {
    this.#clockOffsetMs += ms;
  }

  user(login: string): User {
    const user = this.#users.get(login) ?? {
      id: this.nextId(),
      login,
      type: login.endsWith("[bot]") ? "Bot" : "User",
    };
    this.#users.set(login, user);
    return user;
  }

  knows(login: string): boolean {
    return login === this.bot.login || this.#users.has(login);
  }

  get bot(): User {
    return this.user(`${APP.slug}[bot]`);
  }

  install(owner: string): void {
    if ((this.privateTo ?? owner) !== owner) throw new Error(`The App is private to ${this.privateTo}.`);
    if (!this.installations.has(owner)) this.installations.set(owner, this.nextId());
  }

  installationOf({ owner, isSelected }: Repository): number | undefined {
    return isSelected ? this.installations.get(owner) : undefined;
  }

  repository(owner = "", name = ""): Repository | undefined {
    const wanted = `${owner}/${name}`.toLowerCase();
    return (
      this.repositories.find((repo) => `${repo.owner}/${repo.name}`.toLowerCase() === wanted) ??
      this.repositories.find(({ formerNames }) =>
        formerNames.some((former) => former.toLowerCase() === wanted),
      )
    );
  }

  addIssue(repo: Repository, fields: Pick<Issue, "user" | "title" | "body"> & Partial<Issue>): Issue {
    const issue: Issue = {
      id: this.nextId(),
      number: repo.issues.length + 1,
      state: "open",
      assignees: [],
      labels: [],
      comments: [],
      updatedAt: this.timestamp(),
      ...fields,
    };
    repo.issues.push(issue);
    return issue;
  }
}

export function isPull(issue: Issue): issue is PullIssue {
  return issue.pull !== undefined;
}
