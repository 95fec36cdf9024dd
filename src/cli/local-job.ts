import { basename, join } from "node:path";
import { parseBrief } from "../brief/validate.ts";
import { FileError } from "../config/file-error.ts";
import { policyBlock } from "../config/policy.ts";
import { readTextFile } from "../config/text-file.ts";
import { parseYaml } from "../config/yaml-file.ts";
import { freshBranch } from "../git/branch-names.ts";
import type { LocalRepository } from "../git/local-repository.ts";
import { taskText } from "../harness/prompt.ts";
import { messageOf } from "../host/errors.ts";
import { generalLayer, hostsNamedByOperator } from "../policy/layers.ts";
import { type Layer, mergeLayers } from "../policy/merge.ts";
import { POLICY_PATHS } from "../policy/policy-file.ts";
import type { Brief } from "../run/brief.ts";
import { dirsIn, type Job } from "../runner/job.ts";
import { cut } from "../text/markdown.ts";
import type { Redact } from "../text/redactor.ts";
import type { Local } from "./locally.ts";
import { inert } from "./output.ts";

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

/** The job for a brief, or for a task in words, on a person's own repository. */
export async function localJob(
  asked: Brief | string,
  repository: LocalRepository,
  local: Local,
): Promise<Omit<Job, "harness">> {
  const { config, familiar, redact } = local;
  const site = dirsIn(local.folder, await local.startBackend());
  const given = typeof asked === "string" ? briefFor(redact(asked), repository, local) : asked;
  const brief: Brief = {
    ...given,
    familiar: { ...given.familiar, model: familiar.model?.id ?? null },
    workspace: { root: site.inside.workspace },
    // Memory belongs to an installation, and there is none here.
    memory_policy: undefined,
  };

  const title = cut(taskText(brief).trim().split("\n")[0] ?? "", TITLE_LENGTH) || "Work on the task";
  const layers = [generalLayer(config), ...(await workingTreeLayer(repository))];
  return {
    site,
    brief,
    files: {
      "context.md": "This run was started from a terminal. There is no conversation besides the task.\n",
    },
    checkout: {
      source: repository.source,
      start: repository.head,
      trusted: repository.head,
      branch: freshBranch(familiar.id, { title }, repository.branches),
      author: { name: familiar.displayName, email: `${familiar.id}@familiard.invalid` },
      commitMessage: title,
    },
    policy: mergeLayers(layers, config.locked).policy,
    operatorHosts: hostsNamedByOperator(layers),
    environments: config.environments,
    skillsFolder: config.skills,
    emit: ({ type, text }) =>
      console.error(inert(`${type.padEnd(7)}${redact(text).replaceAll("\n", "\n       ")}`)),
  };
}

function briefFor(words: string, { root, branch }: LocalRepository, { familiar }: Local): Brief {
  const name = basename(root).replace(/[^\w.-]/g, "-");
  const [issue_title = "", ...rest] = words.trim().split("\n");
  return {
    contract_version: "2",
    trigger: "issue_assigned",
    repo: { owner: "local", name, clone_url: `https://local.invalid/${name}.git`, default_branch: branch },
    task: { kind: "fix_issue", issue_number: 1, issue_title, issue_body: rest.join("\n").trim() },
    familiar: { id: familiar.id, display_name: familiar.displayName, model: null, skills: familiar.skills },
    workspace: { root },
  };
}

/** From the working tree, so that a file can be tried before it is committed. */
async function workingTreeLayer({ root }: LocalRepository): Promise<Layer[]> {
  for (const name of POLICY_PATHS) {
    const text = await readTextFile(join(root, name));
    if (text !== undefined) return [{ level: "repository", name, block: parseYaml(policyBlock, text, name) }];
  }
  return [];
}
