import { proxiedFetch } from "../host/outbound.ts";
import { isSecureUrl } from "../host/sockets.ts";
import { classify } from "../run/errors.ts";
import type { Repo } from "../run/thread.ts";
import { withoutTerminalCodes } from "../text/plain.ts";
import type { GitHubApp, RepoClient } from "./app.ts";
import { httpStatusOf, unlessRefused } from "./errors.ts";

export const FAILING_CONCLUSIONS = ["failure", "timed_out"];
export const FAILING_STATES = ["failure", "error"];

const UNREADABLE_LOG = "The job's log cannot be read.";
const MAX_LOG_LENGTH = 12_000;
const LOG_TIMEOUT_MS = 60_000;

/** A check run, or a commit status, which has no `id`. */
export type FailedCheck = { id?: number; name: string; app: string; output: string };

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
    .map(({ id, name, app, output }) => ({
      id,
      name,
      app: app?.slug ?? "an App",
      output: [output.title, output.summary, output.text].filter(Boolean).join("\n\n"),
    }));
}

/** The end of a GitHub Actions job's log, or a sentence on why it is unavailable. A job's id equals its check run's. */
export async function fetchLogTail(github: GitHubApp, repo: Repo, job_id: number): Promise<string> {
  const { octokit, where } = github.client(repo, "logs");
  try {
    // The log is on another host, so the redirect is followed by hand, without the token.
    const { headers } = await octokit.actions.downloadJobLogsForWorkflowRun({
      ...where,
      job_id,
      request: { redirect: "manual" },
    });
    const { location = "" } = headers;
    if (!URL.canParse(location) || !isSecureUrl(new URL(location))) return UNREADABLE_LOG;
    const { ok, body } = await proxiedFetch(location, { signal: AbortSignal.timeout(LOG_TIMEOUT_MS) });
    if (!ok || !body) return UNREADABLE_LOG;

    let tail = "";
    for await (const text of body.pipeThrough(new TextDecoderStream()))
      tail = (tail + text).slice(-20 * MAX_LOG_LENGTH);
    return logExcerpt(tail);
  } catch (error) {
    if (classify(error) !== "fail") throw error;
    return httpStatusOf(error) === 422
      ? "The App needs the permission `actions: read` to read this job's log."
      : UNREADABLE_LOG;
  }
}

/** The last lines up to a job's failure, without timestamps and colours. */
export function logExcerpt(log: string): string {
  // Drop the clean-up steps that follow the last error.
  const failure = log
    .replace(/^\ufeff?\d{4}-\S+Z /gm, "")
    .replace(/(?<=^##\[error\].*\n)Post job cleanup[\s\S]*/m, "");
  const plain = withoutTerminalCodes(failure);
  return plain.length > MAX_LOG_LENGTH ? plain.slice(-MAX_LOG_LENGTH).replace(/^.*\n/, "") : plain;
}
