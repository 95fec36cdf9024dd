import type { RepoClient } from "./app.ts";
import { LIMITS, type Write } from "./writes.ts";

type CheckConclusion = "success" | "neutral" | "failure" | "cancelled";

export type Check = CheckState & { marker: string; name: string; commit: string };

/** A check without a `conclusion` is in progress, or queued if `isWaiting` is set. */
export type CheckState = {
  isWaiting?: boolean;
  title: string;
  summary: string;
  conclusion?: CheckConclusion;
  annotations?: Annotation[];
  buttons?: (keyof typeof BUTTONS)[];
  url?: string;
};

/** Each button's identifier is also the name of a command. */
const BUTTONS = {
  cancel: { label: "Cancel", description: "Stop this run" },
  retry: { label: "Retry", description: "Run this request again" },
  release: { label: "Release", description: "Publish the change that is held" },
  status: { label: "Status", description: "Say what is going on here" },
  help: { label: "Help", description: "List the commands" },
};

export type Annotation = {
  path: string;
  line: number;
  lastLine?: number;
  message: string;
  level?: "notice" | "warning" | "failure";
};

export function checkRunWrite(client: RepoClient, check: Check): Write {
  const { octokit, where } = client;
  const { marker, name, commit } = check;
  return {
    async create() {
      const { data } = await octokit.checks.create({
        ...where,
        name,
        head_sha: commit,
        external_id: marker,
        ...toApiFields(check),
      });
      return { id: data.id, url: data.html_url ?? "" };
    },
    async find() {
      const { appId } = await client.bot();
      const query = { ...where, ref: commit, app_id: appId, filter: "all", per_page: 100 } as const;
      const all = await octokit.paginate(octokit.checks.listForRef, query);
      const found = all.find(({ external_id }) => external_id === marker);
      return found && { id: found.id, url: found.html_url ?? "" };
    },
  };
}

/** The marker of each familiar's latest check on a commit. */
export async function latestCheckMarkers(
  { octokit, where, bot }: RepoClient,
  ref: string,
): Promise<string[]> {
  const query = { ...where, ref, app_id: (await bot()).appId, per_page: 100 };
  const checks = await octokit.paginate(octokit.checks.listForRef, query);
  return checks.flatMap(({ external_id }) => external_id || []);
}

export async function editCheckRun(
  { octokit, where }: RepoClient,
  id: number,
  check: CheckState,
): Promise<void> {
  await octokit.checks.update({ ...where, check_run_id: id, ...toApiFields(check) });
}

function toApiFields({ title, summary, conclusion, isWaiting, annotations, buttons, url }: CheckState) {
  const output = {
    title,
    summary,
    annotations: annotations
      ?.slice(0, LIMITS.annotations)
      .map(({ path, line, lastLine = line, message, level = "failure" }) => ({
        path,
        start_line: line,
        end_line: lastLine,
        annotation_level: level,
        message,
      })),
  };
  const common = {
    output,
    details_url: url,
    actions: buttons?.map((identifier) => ({ ...BUTTONS[identifier], identifier })),
  };
  return conclusion
    ? ({ status: "completed", conclusion, ...common } as const)
    : ({ status: isWaiting ? "queued" : "in_progress", ...common } as const);
}
