// What `auto` stands for in a repository, for `config explain`. It reads through the API, since there may be no mirror here.

import which from "which";
import type { Config } from "../config/config.ts";
import type { Policy } from "../config/policy.ts";
import { FILES_READ, type Project } from "../environment/detect.ts";
import { type EnvironmentPlan, planEnvironment } from "../environment/plan.ts";
import type { RepoClient } from "../github/app.ts";
import { unlessGone } from "../github/errors.ts";

export function planFor(policy: Policy, client: RepoClient, config: Config): Promise<EnvironmentPlan> {
  const findMissing = async (programs: string[]) =>
    programs.filter((name) => isMissing(name, policy, config));
  return planEnvironment(policy, () => fetchProject(client, policy.base ?? undefined), findMissing);
}

/** Only a run can tell what an image or one of the operator's environments holds, so those are taken to have it. */
function isMissing(program: string, { environment }: Policy, { sandbox, tools }: Config): boolean {
  if (environment !== null || sandbox.backend !== "bubblewrap") return false;
  const bringsJava = tools.includes("mvn") || tools.includes("gradle");
  if (["npm", ...tools, ...(bringsJava ? ["java"] : [])].includes(program)) return false;
  return which.sync(program, { nothrow: true, path: "/usr/local/bin:/usr/bin:/bin" }) === null;
}

async function fetchProject({ octokit, where }: RepoClient, ref?: string): Promise<Project> {
  const get = async (path: string) =>
    (await unlessGone(octokit.repos.getContent({ ...where, path, ref })))?.data;
  const listing = await get("");
  const names = Array.isArray(listing) ? listing.map(({ name }) => name) : [];

  const texts = new Map<string, string>();
  for (const name of FILES_READ.filter((each) => names.includes(each))) {
    const file = await get(name);
    if (file && "content" in file) texts.set(name, Buffer.from(file.content, "base64").toString());
  }
  return { has: (name) => names.includes(name), read: (name) => texts.get(name) ?? "" };
}
