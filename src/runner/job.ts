// A job is what a runner is to do, as JSON. It names secrets, and holds none of familiard's. `host.ts` has its effects.

import type { Config, Familiar } from "../config/config.ts";
import type { Policy } from "../config/policy.ts";
import type { RegistryEntry, Toolchain } from "../config/schema.ts";
import { isSecretLike } from "../config/secrets.ts";
import type { PastReleases } from "../gateway/later-releases.ts";
import { grantMcpServers } from "../gateway/mcp-servers.ts";
import { grantRegistries, type Reader } from "../gateway/registries.ts";
import { involvesOutsider } from "../run/access.ts";
import type { Brief } from "../run/brief.ts";
import type { Candidate } from "../run/checkpoint.ts";
import { ConfigError } from "../run/errors.ts";
import type { Assignment } from "../run/task.ts";
import type { Repo } from "../run/thread.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import type { Redact } from "../text/redactor.ts";
import type { Commits } from "../workspace/workspace.ts";

export type Job = {
  repository: Repo;
  commits: Commits;
  /** With only the MCP servers that this job may use. */
  familiar: Familiar;
  policy: Policy;
  /** The hosts that the operator's own file lists. Only these may have a private address. */
  operatorHosts: string[];
  /** The one of the operator's `environments` that the policy names. */
  environment?: Toolchain;
  registries: RegistryEntry[];
  /** Set when history is replayed. */
  pastReleases?: PastReleases;
  /** For the thread: what the job was not given, and why. */
  notes: string[];
  /** What its harness is asked. A rebase and a check have none. */
  task?: Task;
  /** The job of the familiar that gives a second opinion. Its task is written once there is work to look at. */
  reviewer?: Job;
  /** The job of the familiar that takes over if this one fails. Its task is written then. */
  successor?: Job;
};

export type Task = {
  brief: Brief;
  assignment: Assignment;
  /** The files of `/session` that the steps do not write themselves, by name. */
  files: Record<string, string>;
  /** The images that people attached, in base64, by their path in `/session`. */
  images?: Record<string, string>;
  /** The policy's and the default branch's standing instructions. */
  instructions: string;
  /** The branch that the work is for. */
  baseBranch: string;
  /** Whether the checkout is that of a pull request, and whether a familiar wrote its description. */
  hasPullRequest?: boolean;
  ownsDescription?: boolean;
  /** The work of the run whose question this one answers. */
  earlier?: Candidate;
  /** For a reviewer: the work that it is to look at. */
  inspects?: Candidate;
};

type Request = Pick<Job, "repository" | "commits" | "familiar" | "policy" | "operatorHosts"> &
  Pick<Reader, "trust">;

type Operator = Pick<Config, "familiars" | "registries" | "environments">;

/** Decides what a job is given. `redact` only helps to tell which variables are secrets. */
export function buildJob({ trust, ...request }: Request, config: Operator, redact: Redact): Job {
  const { repository, commits, familiar, policy } = request;
  const reader = { repository, trust, isFork: commits.isFork ?? false };
  const registries = grantRegistries(Object.values(config.registries), reader);
  const remote = grantMcpServers(familiar.harness.remoteServers, reader);

  const withheld = new Set<string>();
  // `env` is part of a snapshot's key, so a stranger also gets no snapshot that was made with a secret.
  const cleaned = <Holder extends { env: Record<string, string> }>(holder: Holder): Holder => {
    const all = Object.entries(holder.env);
    const secrets = all.filter(
      ([name, value]) => involvesOutsider(reader) && isSecretLike(name, value, redact),
    );
    for (const [name] of secrets) withheld.add(name);
    return { ...holder, env: Object.fromEntries(all.filter((entry) => !secrets.includes(entry))) };
  };
  // A harness starts these in the checkout, where `npx` or `python -m` would find a fork's code first.
  const localServers = Object.entries(familiar.harness.mcp_servers);
  const local = reader.isFork ? [] : localServers.map(([name, server]) => [name, cleaned(server)]);
  const environment = environmentOf(policy, config);
  const reviewer = config.familiars.find(({ id }) => id === familiar.reviewer);
  const successor = config.familiars.find(({ id }) => id === familiar.escalateTo);

  return {
    ...request,
    familiar: {
      ...familiar,
      harness: { ...familiar.harness, mcp_servers: Object.fromEntries(local), remoteServers: remote.granted },
    },
    policy: cleaned(policy),
    environment: environment && cleaned(environment),
    registries: registries.granted,
    reviewer: reviewer && buildJob({ ...request, trust, familiar: asReviewer(reviewer) }, config, redact),
    successor: successor && buildJob({ ...request, trust, familiar: successor }, config, redact),
    notes: [
      ...registries.notes,
      ...remote.notes,
      local.length < localServers.length && "Local MCP servers are not started on a fork's pull request.",
      withheld.size > 0 &&
        `Variables that look like secrets are withheld from an outsider's run, and on a fork's pull request: ${cut([...withheld].map(inlineCode).join(", "), 500)}.`,
    ].filter((note) => note !== false),
  };
}

/** The familiars that may work on a job: its own, and each successor. */
export function authorsOf({ familiar, successor }: Job): Familiar[] {
  return [familiar, ...(successor ? authorsOf(successor) : [])];
}

function asReviewer(familiar: Familiar): Familiar {
  return {
    ...familiar,
    reviewer: undefined,
    escalateTo: undefined,
    harness: { ...familiar.harness, remoteServers: {} },
  };
}

function environmentOf({ environment }: Policy, { environments }: Operator): Toolchain | undefined {
  if (environment === null) return undefined;
  if (Object.hasOwn(environments, environment)) return environments[environment];
  const offered = Object.keys(environments).join(", ") || "none";
  throw new ConfigError(`The policy names the environment ${environment}. The operator offers: ${offered}.`);
}
