import { FileError } from "../config/text-file.ts";
import type { Deps } from "../deps.ts";
import type { RepoClient } from "../github/app.ts";
import { type CheckState, checkRunWrite } from "../github/check-runs.ts";
import { lookUpRepository } from "../github/repositories.ts";
import type { PolicyFile } from "../policy/layers.ts";
import { POLICY_PATHS, readPolicyFile } from "../policy/policy-file.ts";
import { classify } from "../run/errors.ts";
import type { Repo, Thread } from "../run/thread.ts";
import { codeBlock, cut } from "../text/markdown.ts";
import { count } from "../text/plain.ts";
import { redactData } from "../text/redactor.ts";

const LISTING_LENGTH = 10_000;
const MESSAGE_LENGTH = 500;

/** Gives a pull request that changes `familiars.yml` a check. The file is only looked at: it governs nothing yet. */
export async function checkPolicyChange(
  { repo, number }: Thread,
  commit: string,
  deps: Deps<"github" | "policies" | "store" | "redact">,
): Promise<void> {
  const { github, store, redact } = deps;
  const client = github.client(repo);
  const path = await changedPolicyPath(client, number);
  if (!path) return;

  let finding: CheckState;
  try {
    const file = await readPolicyFile(client, commit);
    if (!file) return;
    finding = await describeValid(file, repo, deps);
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
    finding = describeMistakes(error, path);
  }
  const check = {
    marker: `${repo.id}:${commit}:policy`,
    name: "familiars.yml",
    commit,
    ...redactData(finding, redact),
  };
  await store.writes.once(check.marker, checkRunWrite(client, check));
}

async function changedPolicyPath(
  { octokit, where }: RepoClient,
  pull_number: number,
): Promise<string | undefined> {
  for await (const { data } of octokit.paginate.iterator(octokit.pulls.listFiles, {
    ...where,
    pull_number,
    per_page: 100,
  })) {
    const changed = data.find(
      ({ filename, status }) => POLICY_PATHS.includes(filename) && status !== "removed",
    );
    if (changed) return changed.filename;
  }
  return undefined;
}

function describeMistakes({ mistakes, message }: FileError, path: string): CheckState {
  return {
    conclusion: "failure",
    title: count(mistakes.length, "mistake"),
    summary: `With this file on the default branch, no run would start.\n\n${codeBlock(cut(message, LISTING_LENGTH))}`,
    annotations: mistakes.map(({ line = 1, message }) => ({
      path,
      line,
      message: cut(message, MESSAGE_LENGTH),
    })),
  };
}

/** A valid file can still ask for more than its layer may, which its author would want to know. */
async function describeValid(
  file: PolicyFile,
  repo: Repo,
  { github, policies }: Deps<"github" | "policies" | "store" | "redact">,
): Promise<CheckState> {
  const effective = await policies.of(await lookUpRepository(github, repo), file).catch((error) => {
    if (classify(error) !== "fail") throw error;
    return undefined;
  });
  const overruled = [...(effective?.origins ?? [])]
    .filter(([, origin]) => origin.overruled.some(({ layer }) => layer.startsWith(file.name)))
    .map(([key]) => `\`${key}\``);
  const limits = `It asks for more than an earlier layer lets it have, in ${overruled.join(", ")}.`;
  return overruled.length > 0
    ? { conclusion: "neutral", title: "Valid, but not all of it can take effect", summary: limits }
    : { conclusion: "success", title: "Valid", summary: "It takes effect once it is on the default branch." };
}
