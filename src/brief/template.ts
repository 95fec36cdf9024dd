import { z } from "zod";
import { findFiles, readFiles } from "../git/trees.ts";
import { unlessRefused } from "../github/errors.ts";
import { graphql } from "../github/graphql.ts";
import type { RepoHandles } from "../github/repositories.ts";
import type { Piece } from "./context.ts";

/** In the order in which GitHub looks. */
const FOLDERS = [".github/", "", "docs/"];
const SINGLE = /^pull_request_template(\.(md|markdown|txt))?$/i;
const ONE_OF_SEVERAL = /^pull_request_template\/[^/]+\.(md|markdown|txt)$/i;
const MAX_TEMPLATES = 3;

const inherited = z.object({
  repository: z.object({
    pullRequestTemplates: z
      .array(z.object({ filename: z.string().nullable(), body: z.string().nullable() }))
      .nullable(),
  }),
});

/** The default branch's pull request template, or else the account's. HTML comments stay, since they say how to fill it in. */
export async function templatePieces(handles: RepoHandles): Promise<Piece[]> {
  const own = await ownTemplates(handles);
  const found = own.length > 0 ? own : await accountTemplates(handles);
  return found.slice(0, MAX_TEMPLATES).map(([what, text]) => ({
    section: "template",
    what,
    author: "the default branch",
    trust: "maintainer",
    text,
    at: 0,
  }));
}

/** The paths of the templates among a repository's files. One that GitHub fills in by itself goes before a folder of them. */
export function templatesAmong(paths: string[]): string[] {
  const matching = (name: RegExp) =>
    FOLDERS.flatMap((folder) =>
      paths.filter((path) => path.toLowerCase().startsWith(folder) && name.test(path.slice(folder.length))),
    );
  const [single] = matching(SINGLE);
  return single ? [single] : matching(ONE_OF_SEVERAL);
}

async function ownTemplates({ mirror, repository }: RepoHandles): Promise<[string, string][]> {
  const commit = mirror.branches.get(repository.defaultBranch);
  if (!commit) return [];
  const globs = FOLDERS.flatMap((folder) => [
    `${folder}pull_request_template*`,
    `${folder}pull_request_template/*`,
  ]);
  const files = await findFiles(mirror.path, commit, globs, "glob,icase");
  return [...(await readFiles(mirror.path, commit, templatesAmong(files.map(({ path }) => path))))];
}

/** A repository with none gets those of its account's public `.github` repository. */
async function accountTemplates({ client }: RepoHandles): Promise<[string, string][]> {
  const answer = await unlessRefused(graphql(client.octokit, "templates", client.where, inherited));
  return (answer?.repository.pullRequestTemplates ?? []).map(({ filename, body }) => [
    filename ?? "Template",
    body ?? "",
  ]);
}
