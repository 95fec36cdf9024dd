import type { Repo } from "../run/thread.ts";
import type { GitHubApp, RepoClient } from "./app.ts";
import { unlessRefused } from "./errors.ts";

export const FAILING_CONCLUSIONS = ["failure", "timed_out"];
export const FAILING_STATES = ["failure", "error"];

export const ACTIONS_APP = "github-actions";

/** A check run, or a commit status, which has no ids. */
export type FailedCheck = CheckIdentity & {
  id?: number;
  app: string;
  output: string;
  hasAnnotations?: boolean;
};

type CheckIdentity = { name: string; appId?: number; suiteId?: number };

/** The checks of other Apps, and the commit statuses, whose latest result on a commit is a failure. */
export async function failedChecks(github: GitHubApp, repo: Repo, ref: string): Promise<FailedCheck[]> {
  const [runs, statuses] = await Promise.all([
    failedRuns(github.client(repo), ref),
    // An installation need not have granted `statuses: read`.
    unlessRefused(failedStatuses(github.client(repo, "statuses"), ref)),
  ]);
  return [...runs, ...(statuses ?? [])];
}

async function failedStatuses({ octokit, where }: RepoClient, ref: string): Promise<FailedCheck[]> {
  const { data } = await octokit.repos.getCombinedStatusForRef({ ...where, ref, per_page: 100 });
  return data.statuses
    .filter(({ state }) => FAILING_STATES.includes(state))
    .map(({ context, description, target_url }) => ({
      name: context,
      app: "a commit status",
      output: [description, target_url && `Its log cannot be read from here: ${target_url}`]
        .filter(Boolean)
        .join("\n\n"),
    }));
}

async function failedRuns({ octokit, where, bot }: RepoClient, ref: string): Promise<FailedCheck[]> {
  const [{ appId }, all] = await Promise.all([
    bot(),
    octokit.paginate(octokit.checks.listForRef, { ...where, ref, per_page: 100 }),
  ]);
  return all
    .filter(({ app, conclusion }) => app?.id !== appId && FAILING_CONCLUSIONS.includes(conclusion ?? ""))
    .map(({ id, name, app, check_suite, output }) => ({
      id,
      name,
      appId: app?.id,
      suiteId: check_suite?.id,
      hasAnnotations: output.annotations_count !== 0,
      app: app?.slug ?? "an App",
      output: [output.title, output.summary, output.text].filter(Boolean).join("\n\n"),
    }));
}

/** Whether `check` is one of `others`, which are of another commit. Jobs of two workflows can have one name. */
export async function isAmong(
  check: CheckIdentity,
  others: FailedCheck[],
  github: GitHubApp,
  repo: Repo,
): Promise<boolean> {
  const namesakes = others.filter(({ name, appId }) => name === check.name && appId === check.appId);
  if (!namesakes.some(({ app }) => app === ACTIONS_APP)) return namesakes.length > 0;

  const { octokit, where } = github.client(repo, "logs");
  const workflowOf = async ({ suiteId }: CheckIdentity) => {
    const listing = suiteId && octokit.actions.listWorkflowRunsForRepo({ ...where, check_suite_id: suiteId });
    return listing ? (await unlessRefused(listing))?.data.workflow_runs[0]?.workflow_id : undefined;
  };
  const [own, ...theirs] = await Promise.all([check, ...namesakes].map(workflowOf));
  return theirs.includes(own);
}

/** A check's first hundred annotations, each on a line, with its failures first. */
export async function listAnnotations(
  { octokit, where }: RepoClient,
  check_run_id: number,
): Promise<string[]> {
  const listed = await unlessRefused(
    octokit.checks.listAnnotations({ ...where, check_run_id, per_page: 100 }),
  );
  const rank = (level: string | null) => ["notice", "warning", "failure"].indexOf(level ?? "");
  return (listed?.data ?? [])
    .toSorted((a, b) => rank(b.annotation_level) - rank(a.annotation_level))
    .map(({ path, start_line, annotation_level, title, message }) =>
      [`${path}:${start_line}`, annotation_level, title, message].filter(Boolean).join(": "),
    );
}
