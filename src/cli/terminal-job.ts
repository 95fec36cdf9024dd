import { realpath } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { importAssignment, writeBrief } from "../brief/brief.ts";
import { TERMINAL_CONTEXT } from "../brief/context.ts";
import { parseBrief } from "../brief/validate.ts";
import type { Familiar } from "../config/config.ts";
import { policyBlock } from "../config/policy.ts";
import { tokenHolders } from "../config/secrets.ts";
import { FileError, readTextFile } from "../config/text-file.ts";
import { DEFAULT_TIMINGS } from "../config/timings.ts";
import { parseYaml } from "../config/yaml-file.ts";
import { resolveAddress } from "../environment/git/addresses.ts";
import { fetchGitDependencies } from "../environment/git/dependencies.ts";
import { localSources } from "../environment/git/local-sources.ts";
import { freshBranch } from "../git/branch-names.ts";
import type { LocalRepository } from "../git/local-repository.ts";
import { webUrlOf } from "../github/transport.ts";
import { readInstructions } from "../harness/instructions.ts";
import { messageOf } from "../host/errors.ts";
import { globalLayer, hostsNamedByOperator } from "../policy/layers.ts";
import { type Layer, mergeLayers } from "../policy/merge.ts";
import { POLICY_PATHS } from "../policy/policy-file.ts";
import { FULL_ACCESS } from "../run/access.ts";
import type { Brief } from "../run/brief.ts";
import type { Request } from "../run/request.ts";
import { type Repo, repoName } from "../run/thread.ts";
import { momentAt } from "../run/trigger.ts";
import { dirsIn, memoryHost, type Resources, type RunDirs } from "../runner/host.ts";
import { authorsOf, buildJob, type Job } from "../runner/job.ts";
import { cut } from "../text/markdown.ts";
import { withoutTerminalCodes } from "../text/plain.ts";
import type { Redact } from "../text/redactor.ts";
import type { LocalContext } from "./local-context.ts";
import { terminalSafe } from "./output.ts";

const MAX_BRIEF_MB = 8;
const TITLE_LENGTH = 72;
const LOCAL_OWNER = "local";
const FOLDER_ADDRESS = /^($|[./]|file:)/;
const CREDENTIALS = /(?<=^https?:\/\/)[^/]*@/;

export async function readBrief(file: string, redact: Redact): Promise<Brief> {
  const text = await readTextFile(file, MAX_BRIEF_MB);
  if (text === undefined) throw new Error(`${file} does not exist.`);
  try {
    return parseBrief(JSON.parse(text), file, redact);
  } catch (error) {
    throw error instanceof SyntaxError ? FileError.about(file, `is not JSON: ${messageOf(error)}`) : error;
  }
}

/** With `layers`, those are the repository's policy, in place of its working tree's. */
type Repository = LocalRepository & { layers?: Layer[] };

/** The job for a task in words, or for a brief, on a person's own repository. */
export async function terminalJob(asked: Brief | string, repository: Repository, local: LocalContext) {
  const { familiar } = local;
  const dirs = dirsIn(local.folder, await local.startBackend());
  const { workspace } = dirs.inside;
  const { brief, assignment } =
    typeof asked === "string"
      ? fromWords(local.redactRequest.markdown(asked), repository, familiar, workspace)
      : fromBrief(asked, familiar, workspace);
  const title = cut(assignment.text.trim().split("\n")[0] ?? "", TITLE_LENGTH) || "Work on the task";
  const { job, host } = await jobOn(repository, { dirs, title }, local);
  const task = {
    ...{ brief, assignment, baseBranch: repository.branch },
    files: { "context.md": TERMINAL_CONTEXT },
    instructions: await readInstructions({ ...job.commits, source: host.source }, job.policy.instructions),
  };
  return { job: { ...job, task }, host };
}

/** The job that checks what a person's repository has on top of the commit `base`. */
export async function checkJob(base: string, repository: Repository, local: LocalContext) {
  return jobOn(
    repository,
    { dirs: dirsIn(local.folder, await local.startBackend()), title: "Verify", base },
    local,
  );
}

/** A job without a task. Its host prints what happens. */
async function jobOn(
  repository: Repository,
  { dirs, title, base }: { dirs: RunDirs; title: string; base?: string },
  local: LocalContext,
) {
  const { config, familiar, redact, signal } = local;
  const { source, head } = repository;
  const layers = [globalLayer(config), ...(repository.layers ?? (await workingTreeLayer(repository)))];
  const { policy } = mergeLayers(layers, config.locked);
  const commits = {
    ...{ start: head, trusted: base ?? head, mainline: base ?? head, pullRequestBase: base },
    branch: freshBranch(familiar.id, { title }, repository.branches),
    author: { name: familiar.displayName, email: `${familiar.id}@familiard.invalid` },
    commitMessage: title,
  };
  const request = {
    repository: namedRepoOf(repository, local),
    commits,
    familiar,
    policy,
    operatorHosts: hostsNamedByOperator(layers),
  };

  const sources = localSources(repository.root);
  const resources: Resources = {
    ...{ dirs, source, timings: DEFAULT_TIMINGS, skillsFolder: config.skills },
    dependencies: await fetchGitDependencies(
      { ...commits, source },
      { sources, folder: dirs.folder, signal },
    ),
    tools: await local.findTools(),
    toolchains: local.toolchains,
    tokens: local.tokens,
    findHarness: local.findHarness,
    emit({ type, text }) {
      const shown = redact(withoutTerminalCodes(text)).replaceAll("\n", "\n       ");
      console.error(terminalSafe(`${type.padEnd(7)}${shown}`));
    },
  };
  // Pictures outlast the job's own folder.
  const pictures = join(tmpdir(), `pictures-${crypto.randomUUID()}`);
  return {
    job: buildJob({ ...request, trust: "maintainer" }, config, redact),
    host: memoryHost(resources, head, pictures),
  };
}

/** The registries and remote MCP servers that a job gets, and a sentence for each that it does not. */
export function grantsOf(job: Job, local: LocalContext) {
  const { registries, repository } = job;
  const entries = Object.entries(local.config.registries).filter(([, entry]) => registries.includes(entry));
  const granted = tokenHolders({ registries: Object.fromEntries(entries), familiars: authorsOf(job) });
  const withheld = tokenHolders({ ...local.config, familiars: [local.familiar] }).filter(
    ({ what }) => !granted.some((each) => each.what === what),
  );
  const why =
    repository.owner === LOCAL_OWNER
      ? ", since this repository's `origin` is not an address on GitHub that `repos` could name."
      : `. To use it here, put ${repoName(repository)} in its \`repos\`.`;
  return { granted, notices: withheld.map(({ what }) => `The ${what} is left out${why}`) };
}

/** Under the name of the repository on GitHub that it was cloned from, which is what `repos` is matched against. */
export function namedRepoOf(repository: LocalRepository, { apiUrl }: LocalContext): Repo {
  return { ...repoOf(repository), ...nameOnGitHub(repository.origin, apiUrl) };
}

/** A local repository is unknown to GitHub, so its ids are 0. */
function repoOf({ root, origin }: LocalRepository): Repo {
  const name = basename(root).replace(/[^\w.-]/g, "-");
  // Nothing here tells whether a clone from a server is of a private repository.
  return { id: 0, installationId: 0, owner: LOCAL_OWNER, name, isPrivate: FOLDER_ADDRESS.test(origin) };
}

function nameOnGitHub(origin: string, apiUrl: string | undefined): Pick<Repo, "owner" | "name"> | undefined {
  if (!apiUrl || FOLDER_ADDRESS.test(origin)) return undefined;
  const site = webUrlOf(apiUrl);
  const address = resolveAddress(origin.replace(CREDENTIALS, ""), site.href, site);
  const [owner, name] = (address.kind === "web" && address.fullName?.split("/")) || [];
  return owner && name ? { owner, name } : undefined;
}

function fromWords(words: string, local: LocalRepository, familiar: Familiar, workspace: string) {
  const repo = repoOf(local);
  const repository = {
    ...repo,
    cloneUrl: `https://local.invalid/${repo.name}.git`,
    defaultBranch: local.branch,
  };
  const request: Request = {
    id: crypto.randomUUID(),
    familiar: familiar.id,
    repository,
    origin: { kind: "terminal" },
    task: { kind: "make_change", words },
    actor: "the operator",
    actorKind: "operator",
    access: FULL_ACCESS,
    moment: momentAt(),
  };
  return writeBrief(request, { familiar, repository, workspace });
}

function fromBrief(given: Brief, { model }: Familiar, workspace: string) {
  const brief: Brief = {
    ...given,
    familiar: { ...given.familiar, model: model?.id ?? null },
    workspace: { root: workspace },
    // Memory belongs to an installation, and there is none here.
    memory_policy: undefined,
  };
  return { brief, assignment: importAssignment(brief) };
}

/** Reads the repository's policy from the working tree, so that a file can be tried before it is committed. */
export async function workingTreeLayer({ root }: LocalRepository): Promise<Layer[]> {
  for (const name of POLICY_PATHS) {
    const path = await realpath(join(root, name)).catch(() => join(root, name));
    if (!path.startsWith(`${root}/`))
      throw FileError.about(name, "is a link that leads out of the repository");
    const text = await readTextFile(path);
    if (text !== undefined) return [{ level: "repository", name, block: parseYaml(policyBlock, text, name) }];
  }
  return [];
}
