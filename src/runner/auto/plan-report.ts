// What `auto` stands for in a repository, for `config explain` and the dashboard. Those may run where there is no mirror.

import { type Policy, usesAuto } from "../../config/policy.ts";
import type { Deps } from "../../deps.ts";
import { type FileSource, withProject } from "../../environment/project.ts";
import type { RepoClient } from "../../github/app.ts";
import { httpStatusOf, unlessGone } from "../../github/errors.ts";
import { forEachLimited } from "../../host/concurrency.ts";
import type { PlanReport } from "../../run/plan-report.ts";
import { type Repo, repoName } from "../../run/thread.ts";

const EMPTY_REPOSITORY = 409;

/** The plan as GitHub has it now. It comes with its results if a worker has run that very plan. */
export async function findPlanReport(
  repo: Repo,
  policy: Policy,
  { github, store }: Deps<"github" | "store">,
): Promise<PlanReport | undefined> {
  if (!usesAuto(policy)) return undefined;
  const client = github.client(repo);
  const branch = policy.base ?? (await client.octokit.repos.get(client.where)).data.default_branch;
  const [{ makePlan }, { reportOfPlan }, files, stored] = await Promise.all([
    import("../../environment/plan.ts"),
    import("../../environment/report.ts"),
    filesOnGitHub(client, branch),
    store.planReports.get(String(repo.id)),
  ]);
  const plan = await withProject(files, (project) =>
    makePlan(project, { policy, repository: repoName(repo), branch }),
  );
  const current = reportOfPlan(plan);
  return stored?.id === current.id ? stored : current;
}

async function filesOnGitHub({ octokit, where }: RepoClient, ref: string): Promise<FileSource> {
  const listing = await unlessGone(octokit.git.getTree({ ...where, tree_sha: ref, recursive: "true" })).catch(
    (error) => {
      if (httpStatusOf(error) !== EMPTY_REPOSITORY) throw error;
    },
  );
  const files = (listing?.data.tree ?? []).filter(({ type }) => type !== "tree");
  const sizes = new Map(files.map(({ path, size = 0 }) => [path, size]));
  return {
    paths: [...sizes.keys()],
    async load(paths, maxBytes) {
      const contents = new Map<string, Uint8Array | "too large">();
      await forEachLimited(paths, 5, async (path) => {
        if ((sizes.get(path) ?? 0) > maxBytes) return void contents.set(path, "too large");
        const file = (await unlessGone(octokit.repos.getContent({ ...where, path, ref })))?.data;
        if (file && "content" in file) contents.set(path, Buffer.from(file.content, "base64"));
      });
      return paths.map((path) => contents.get(path));
    },
  };
}
