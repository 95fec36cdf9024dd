import { realpath } from "node:fs/promises";
import { join } from "node:path";
import { importAssignment, writeBrief } from "../brief/brief.ts";
import { TERMINAL_CONTEXT } from "../brief/context.ts";
import { parseBrief } from "../brief/validate.ts";
import type { Familiar } from "../config/config.ts";
import { policyBlock } from "../config/policy.ts";
import { FileError, readTextFile } from "../config/text-file.ts";
import { DEFAULT_TIMINGS } from "../config/timings.ts";
import { parseYaml } from "../config/yaml-file.ts";
import { localSources } from "../environment/git/local-sources.ts";
import { gatherSupplies } from "../environment/git/supplies.ts";
import { freshBranch } from "../git/branch-names.ts";
import type { LocalRepository } from "../git/local-repository.ts";
import { readInstructions } from "../harness/instructions.ts";
import { messageOf } from "../host/errors.ts";
import { globalLayer, hostsNamedByOperator } from "../policy/layers.ts";
import { type Layer, mergeLayers } from "../policy/merge.ts";
import { POLICY_PATHS } from "../policy/policy-file.ts";
import { FULL_ACCESS } from "../run/access.ts";
import type { Brief } from "../run/brief.ts";
import type { Request } from "../run/request.ts";
import { momentAt } from "../run/trigger.ts";
import { dirsIn, type SolveJob } from "../runner/job.ts";
import { cut } from "../text/markdown.ts";
import type { Redact } from "../text/redactor.ts";
import type { LocalContext } from "./local-context.ts";
import { repoOf } from "./local-grants.ts";
import { terminalSafe } from "./output.ts";

const MAX_BRIEF_MB = 8;
const TITLE_LENGTH = 72;

export async function readBrief(file: string, redact: Redact): Promise<Brief> {
  const text = await readTextFile(file, MAX_BRIEF_MB);
  if (text === undefined) throw new Error(`${file} does not exist.`);
  try {
    return parseBrief(JSON.parse(text), file, redact);
  } catch (error) {
    throw error instanceof SyntaxError ? FileError.about(file, `is not JSON: ${messageOf(error)}`) : error;
  }
}

/** A job before its harness has been looked for, which a dry run does not need. */
export type PlannedJob = Omit<SolveJob, "harness">;

/** The job for a task in words, or for a brief, on a person's own repository. */
export async function terminalJob(
  asked: Brief | string,
  repository: LocalRepository,
  local: LocalContext,
  { registries = [], mcpServers = [] }: Partial<Pick<SolveJob, "registries" | "mcpServers">> = {},
): Promise<PlannedJob> {
  const { config, familiar, redact } = local;
  const dirs = dirsIn(local.folder, await local.startBackend());
  const { workspace } = dirs.inside;
  const { brief, assignment } =
    typeof asked === "string"
      ? fromWords(local.redactRequest.markdown(asked), repository, familiar, workspace)
      : fromBrief(asked, familiar, workspace);

  const title = cut(assignment.text.trim().split("\n")[0] ?? "", TITLE_LENGTH) || "Work on the task";
  const layers = [globalLayer(config), ...(await workingTreeLayer(repository))];
  const commits = {
    source: repository.source,
    start: repository.head,
    trusted: repository.head,
    mainline: repository.head,
  };
  const { policy } = mergeLayers(layers, config.locked);
  const sources = localSources(repository.root);
  return {
    dirs,
    brief,
    assignment,
    files: { "context.md": TERMINAL_CONTEXT },
    checkout: {
      ...commits,
      supplies: await gatherSupplies(commits, { sources, folder: dirs.folder, signal: local.signal }),
      branch: freshBranch(familiar.id, { title }, repository.branches),
      author: { name: familiar.displayName, email: `${familiar.id}@familiard.invalid` },
      commitMessage: title,
    },
    policy,
    instructions: await readInstructions(commits, policy.instructions),
    operatorHosts: hostsNamedByOperator(layers),
    registries,
    mcpServers,
    baseBranch: repository.branch,
    notes: [],
    environments: config.environments,
    tools: await local.findTools(),
    repository: repoOf(repository),
    timings: DEFAULT_TIMINGS,
    skillsFolder: config.skills,
    emit: ({ type, text }) =>
      console.error(terminalSafe(`${type.padEnd(7)}${redact(text).replaceAll("\n", "\n       ")}`)),
    // A terminal run is never resumed, so it stores no checkpoint. The draft's files last as long as the command.
    save: async () => {},
  };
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
async function workingTreeLayer({ root }: LocalRepository): Promise<Layer[]> {
  for (const name of POLICY_PATHS) {
    const path = await realpath(join(root, name)).catch(() => join(root, name));
    if (!path.startsWith(`${root}/`))
      throw FileError.about(name, "is a link that leads out of the repository");
    const text = await readTextFile(path);
    if (text !== undefined) return [{ level: "repository", name, block: parseYaml(policyBlock, text, name) }];
  }
  return [];
}
