// Finds skills in the operator's folder, the repository's default branch, and the harness itself.

import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { skillName } from "../config/schema.ts";
import { listTree, lookUpObjects, namesIn } from "../git/trees.ts";
import { messageOf } from "../host/errors.ts";
import { ConfigError } from "../run/errors.ts";
import { readSkillFile } from "./skill-file.ts";

type Files = Map<string, { bytes: Uint8Array; isExecutable: boolean }>;

/** A skill that is built into the harness has no `files`. */
export type Skill = {
  name: string;
  description: string;
  origin: "operator" | "repository" | "built-in";
  files?: Files;
};

/** Where skills are looked up, in order of precedence. `repository.trusted` is the commit to read them from. */
export type SkillSources = {
  folder: string;
  repository?: { source: string; trusted: string };
  builtIn(): Promise<Pick<Skill, "name" | "description">[]>;
};

/** A skill that was found, but has not been read or validated yet. */
export type ListedSkill = Pick<Skill, "name" | "origin"> & { read(): Promise<Skill> };

const REPOSITORY_FOLDERS = [".agents", ".claude", ".jcode", ".codex", ".github"].map(
  (folder) => `${folder}/skills`,
);
const MAX_FILES = 500;
const MAX_MB = 10;

/** Reads the named skills. A source is listed only if the earlier ones leave a name missing. */
export async function findSkills(names: string[], sources: SkillSources): Promise<Skill[]> {
  const known = new Map<string, ListedSkill>();
  const isMissing = (name: string) => !known.has(name);
  for (const list of skillListers(sources)) {
    if (!names.some(isMissing)) break;
    for (const skill of await list()) if (isMissing(skill.name)) known.set(skill.name, skill);
  }

  const unknown = names.filter(isMissing);
  const hint =
    known.size > 0
      ? `The known ones are ${[...known.keys()].sort().join(", ")}.`
      : `There is none in ${sources.folder}, the repository or the harness.`;
  if (unknown.length > 0) throw new ConfigError(`There is no skill ${unknown.join(", ")}. ${hint}`);
  return Promise.all([...new Set(names)].flatMap((name) => known.get(name)?.read() ?? []));
}

/** One function for each source, in order of precedence, that lists its skills. */
export function skillListers({
  folder,
  repository,
  builtIn,
}: SkillSources): (() => Promise<ListedSkill[]>)[] {
  const origin = "built-in" as const;
  return [
    () => listFolder(folder),
    async () => (repository ? listRepository(repository) : []),
    async () =>
      (await builtIn()).map(({ name, description }) => ({
        name,
        origin,
        read: async () => ({ name, description, origin }),
      })),
  ];
}

async function listFolder(folder: string): Promise<ListedSkill[]> {
  const statOf = (...path: string[]) => stat(join(folder, ...path)).catch(() => undefined);
  const listed: ListedSkill[] = [];
  for (const name of await readdir(folder).catch(() => [])) {
    if (!(await statOf(name, "SKILL.md"))) continue;
    const read = async () => {
      const paths = (await readdir(join(folder, name), { recursive: true })).filter(
        (path) => !/(^|\/)\.(git|env)\b(?!\.example$)/.test(path),
      );
      const all = await Promise.all(paths.map(async (path) => ({ path, stats: await statOf(name, path) })));
      const entries = all.flatMap(({ path, stats }) =>
        stats?.isFile() ? { path, size: stats.size, isExecutable: (stats.mode & 0o100) > 0 } : [],
      );
      return toSkill({ name, origin: "operator" }, entries, () =>
        Promise.all(entries.map(({ path }) => readFile(join(folder, name, path)))),
      );
    };
    listed.push({ name, origin: "operator", read });
  }
  return listed;
}

async function listRepository({
  source,
  trusted,
}: NonNullable<SkillSources["repository"]>): Promise<ListedSkill[]> {
  const lookUp = (paths: string[]) =>
    lookUpObjects(
      source,
      paths.map((path) => `${trusted}:${path}`),
    );

  async function read(name: string, root: string): Promise<Skill> {
    const [tree] = await lookUp([root]);
    const treeEntries = (tree ? await listTree(source, tree.id, ["."]) : []).filter(
      ({ path }) => !/(^|\/)\.\.\/|\n/.test(path),
    );
    const entries = treeEntries.map(({ path, size, mode }) => ({
      path,
      size,
      isExecutable: mode !== "100644",
    }));
    return toSkill({ name, origin: "repository" }, entries, async () => {
      const found = await lookUp(treeEntries.map(({ path }) => `${root}/${path}`));
      const notAFile = treeEntries.find((_, index) => found[index]?.kind !== "blob");
      if (notAFile)
        throw new ConfigError(
          `In the skill ${name}, ${notAFile.path} does not lead to a file of the repository.`,
        );
      return found.map((file) => file?.bytes);
    });
  }

  const sources = await lookUp(REPOSITORY_FOLDERS);
  const candidates: { name: string; root: string }[] = [];
  for (const [index, folder] of sources.entries())
    for (const name of folder?.kind === "tree" ? await namesIn(source, folder.id) : [])
      if (!name.includes("\n")) candidates.push({ name, root: `${REPOSITORY_FOLDERS[index]}/${name}` });
  const files = await lookUp(candidates.map(({ root }) => `${root}/SKILL.md`));
  return candidates
    .filter((_, index) => files[index])
    .map(({ name, root }) => ({ name, origin: "repository", read: () => read(name, root) }));
}

async function toSkill(
  { name, origin }: Pick<Skill, "name" | "origin">,
  entries: { path: string; size: number; isExecutable: boolean }[],
  readAll: () => Promise<(Uint8Array | undefined)[]>,
): Promise<Skill> {
  const nameIssue = skillName.safeParse(name).error?.issues[0];
  if (nameIssue) throw new ConfigError(`Rename the folder ${name}: ${nameIssue.message}.`);
  if (entries.length > MAX_FILES || entries.reduce((sum, { size }) => sum + size, 0) > MAX_MB * 1024 * 1024)
    throw new ConfigError(`The skill ${name} is past the limit of ${MAX_FILES} files and ${MAX_MB} MB.`);
  const contents = await readAll();
  const files: Files = new Map(
    entries.map(({ path, isExecutable }, index) => [
      path,
      { bytes: contents[index] ?? new Uint8Array(), isExecutable },
    ]),
  );

  try {
    const { description, text } = readSkillFile(name, files.get("SKILL.md")?.bytes ?? new Uint8Array());
    files.set("SKILL.md", { bytes: Buffer.from(text), isExecutable: false });
    return { name, origin, description, files };
  } catch (error) {
    throw new ConfigError(messageOf(error));
  }
}
