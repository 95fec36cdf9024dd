import { proxiedFetch } from "../host/outbound.ts";
import { isPrivateTransport } from "../host/sockets.ts";
import { classify } from "../run/errors.ts";
import type { Repo } from "../run/trigger.ts";
import { withoutTerminalCodes } from "../text/plain.ts";
import type { GitHubApp, RepoClient } from "./app.ts";
import { httpStatusOf } from "./errors.ts";

export const FAILING = ["failure", "timed_out"];

const LOG_KEPT = 12_000;
const LOG_TIMEOUT_MS = 60_000;

export type FailedCheck = { id: number; name: string; app: string; output: string };

/** The latest checks of other Apps that fail on a commit. */
export async function failedChecks({ octokit, where, bot }: RepoClient, ref: string): Promise<FailedCheck[]> {
  const [{ appId }, all] = await Promise.all([
    bot(),
    octokit.paginate(octokit.checks.listForRef, { ...where, ref, per_page: 100 }),
  ]);
  return all
    .filter(({ app, conclusion }) => app?.id !== appId && FAILING.includes(conclusion ?? ""))
    .map(({ id, name, app, output }) => ({
      id,
      name,
      app: app?.slug ?? "an App",
      output: [output.title, output.summary, output.text].filter(Boolean).join("\n\n"),
    }));
}

/** The end of an Actions job's log, or why it cannot be had. A job has the id of its check. */
export async function endOfLog(github: GitHubApp, repo: Repo, job_id: number): Promise<string> {
  const { octokit, where } = github.client(repo, "logs");
  try {
    // It lies on another host, which is given no token.
    const { headers } = await octokit.actions.downloadJobLogsForWorkflowRun({
      ...where,
      job_id,
      request: { redirect: "manual" },
    });
    const url = new URL(headers.location ?? "");
    if (!isPrivateTransport(url)) throw new Error("It is not served over https.");
    const { ok, body } = await proxiedFetch(url.href, { signal: AbortSignal.timeout(LOG_TIMEOUT_MS) });
    if (!ok || !body) throw new Error("It is gone.");

    let end = "";
    for await (const text of body.pipeThrough(new TextDecoderStream()))
      end = (end + text).slice(-20 * LOG_KEPT);
    return logExcerpt(end);
  } catch (error) {
    if (classify(error) !== "fail") throw error;
    return httpStatusOf(error) === 422
      ? "The App needs the permission `actions: read` to read this job's log."
      : "The job's log cannot be read.";
  }
}

/** The last lines up to a job's failure, without timestamps and colours. */
export function logExcerpt(log: string): string {
  // After the last error, a job only cleans up.
  const failure = log
    .replace(/^\ufeff?\d{4}-\S+Z /gm, "")
    .replace(/(?<=^##\[error\].*\n)Post job cleanup[\s\S]*/m, "");
  const plain = withoutTerminalCodes(failure);
  return plain.length > LOG_KEPT ? plain.slice(-LOG_KEPT).replace(/^.*\n/, "") : plain;
}
