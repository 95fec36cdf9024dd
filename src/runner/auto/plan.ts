import { LruMap } from "toad-cache";
import type { Plan } from "../../environment/plan.ts";
import { filesOfCommit, withProject } from "../../environment/project.ts";
import type { JobOutputs } from "../../environment/workflows/workflows.ts";
import { tryGit } from "../../git/git.ts";
import { repoName } from "../../run/thread.ts";
import type { Scope } from "../scope.ts";

/** Most runs of a repository start from the same commit of its mainline. */
const plans = new LruMap<Plan>(50);

/** The plan that the mainline's files give. Nothing on the run's own branch has a say in it. */
export async function planOf(
  { job, host }: Pick<Scope, "job" | "host">,
  outputs: JobOutputs = {},
): Promise<Plan> {
  const { commits, repository } = job;
  const { setup, verify, toolchains, "ci.jobs": wanted, base } = job.policy;
  const settings = {
    policy: { setup, verify, toolchains, "ci.jobs": wanted },
    repository: repoName(repository),
    outputs,
  };
  const key = JSON.stringify([host.source, commits.mainline, base, settings]);
  const known = plans.get(key);
  if (known) return known;

  const [{ makePlan }, files, head] = await Promise.all([
    import("../../environment/plan.ts"),
    filesOfCommit(host.source, commits.mainline),
    tryGit(["symbolic-ref", "--short", "HEAD"], { cwd: host.source }),
  ]);
  const plan = await withProject(files, (project) =>
    makePlan(project, { ...settings, branch: base ?? head.stdout }),
  );
  plans.set(key, plan);
  return plan;
}
