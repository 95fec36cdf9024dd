// A repository as it was before a change, and a job that can reach nothing later.

import { posix } from "node:path";
import { FileError } from "../config/text-file.ts";
import { readJson, readToml, textAt, valueAt, xmlTexts } from "../environment/manifests/formats.ts";
import { filesOfCommit, type Project, withProject } from "../environment/project.ts";
import { isTestPath } from "../evidence/file-kinds.ts";
import type { PastReleases } from "../gateway/later-releases.ts";
import { git } from "../git/git.ts";
import type { Job } from "../runner/job.ts";

const MAX_MANIFESTS = 500;
/** A final release, with any prefix, as in `v1.2.0` or `core-1.2`. */
const RELEASE_TAG = /(?:^|[^\d.])(\d+(?:\.\d+)+)$/;

/** Makes `source` a bare repository with `base` as its one branch, the tags before that, and no other object. */
export async function copyPast(
  from: string,
  source: string,
  { base, branch }: { base: string; branch: string },
): Promise<void> {
  await git(
    ["init", "--quiet", "--bare", "--template=", "--shared=0644", `--initial-branch=${branch}`, source],
    { cwd: from },
  );
  const listing = await git(["for-each-ref", "--format=%(refname)", `--merged=${base}`, "refs/tags"], {
    cwd: from,
  });
  const tags = listing.split("\n").filter(Boolean);
  const input = [`${base}:refs/heads/${branch}`, ...tags.map((tag) => `${tag}:${tag}`)].join("\n");
  const options = ["--quiet", "--update-shallow", "--no-tags", "--no-write-fetch-head", "--stdin"];
  await git(["fetch", ...options, from], { cwd: source, input });
}

/** `cwd` has the whole repository. A release from another branch counts if it is older than the base. */
export async function findPastReleases(
  cwd: string,
  { base, date }: { base: string; date: Date },
  repository: string,
): Promise<PastReleases> {
  const list = async (...options: string[]) =>
    (await git(["for-each-ref", ...options, "refs/tags"], { cwd })).split("\n");
  const merged = await list("--format=%(refname)", `--merged=${base}`);
  const others = await list("--format=%(creatordate:unix) %(refname)", `--no-contains=${base}`);
  const tags = [...merged, ...others.filter((line) => 1000 * Number.parseInt(line, 10) < date.getTime())];
  return {
    repository,
    packages: await withProject(await filesOfCommit(cwd, base), packagesOf),
    versions: tags.flatMap((tag) => RELEASE_TAG.exec(tag)?.[1] ?? []),
  };
}

const NAME_SETTING = /(?:^|[(,])\s*name\s*=\s*["']?([\w.-]+)/m;

/** By a manifest's name or extension: the name that it publishes under. */
const NAME_IN: Record<string, (project: Project, path: string) => string | undefined> = {
  "package.json"(project, path) {
    const manifest = readJson(project, path);
    return valueAt(manifest, ["private"]) ? undefined : textAt(manifest, ["name"]);
  },
  "pyproject.toml": (project, path) =>
    textAt(readToml(project, path), ["project", "name"], ["tool", "poetry", "name"]),
  "setup.cfg": (project, path) => NAME_SETTING.exec(project.read(path))?.[1],
  "setup.py": (project, path) => NAME_SETTING.exec(project.read(path))?.[1],
  "Cargo.toml": (project, path) => textAt(readToml(project, path), ["package", "name"]),
  "go.mod": (project, path) => /^module\s+"?([^\s"]+)/m.exec(project.read(path))?.[1]?.replace(/\/v\d+$/, ""),
  "pom.xml": (project, path) =>
    xmlTexts(project.read(path).replace(/<parent>.*?<\/parent>/s, ""), ["artifactId"])[0],
  ".gemspec": (_, path) => posix.parse(path).name,
  ".csproj": (_, path) => posix.parse(path).name,
};

export function packagesOf(project: Project): string[] {
  const manifests = project.paths.flatMap((path) => {
    const key = [posix.basename(path), posix.extname(path)].find((each) => Object.hasOwn(NAME_IN, each));
    const isOwn = !isTestPath(path) && !/(^|\/)(examples?|vendor|third_party|node_modules)\//.test(path);
    return key && isOwn ? { path, key } : [];
  });
  const names = manifests.slice(0, MAX_MANIFESTS).flatMap(({ path, key }) => {
    try {
      return NAME_IN[key]?.(project, path) || [];
    } catch (error) {
      if (error instanceof FileError) return [];
      throw error;
    }
  });
  return [...new Set(names)];
}

/**
 * The job with no way out but its model and what its `setup` has downloaded. It has a repository id of its own, since snapshots are
 * kept by that, and one of a later commit would have the answer.
 */
export function withoutFuture(job: Job, pastReleases: PastReleases, env: Record<string, string>): Job {
  const { repository, commits, familiar, policy, reviewer } = job;
  const hasVerify = policy.verify.length > 0;
  return {
    ...job,
    pastReleases,
    repository: { ...repository, id: Number.parseInt(commits.start.slice(0, 12), 16) },
    familiar: { ...familiar, harness: { ...familiar.harness, remoteServers: {} } },
    policy: {
      ...policy,
      ...{ "network.run": [], base: null, prove: false },
      env: { ...policy.env, ...env },
      setup: hasVerify || policy.setup.length > 0 ? policy.setup : "auto",
      verify: hasVerify ? policy.verify : "auto",
    },
    reviewer: reviewer && withoutFuture(reviewer, pastReleases, env),
    // Each familiar is measured by itself.
    successor: undefined,
  };
}
