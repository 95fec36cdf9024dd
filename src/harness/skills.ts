import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { skillName } from "../config/schema.ts";
import { listTree, lookUpObjects, namesIn } from "../git/trees.ts";
import { messageOf } from "../host/errors.ts";
import { ConfigError } from "../run/errors.ts";
import { readSkillFile } from "./skill-file.ts";

type Files = Map<string, { bytes: Uint8Array; isExecutable: boolean }>;

/** One that is built into the harness has no files. */
export type Skill = {
  name: string;
  description: string;
  origin: "operator" | "repository" | "built-in";
  files?: Files;
};

/** Where skills are looked up, in this order. */
export type SkillSources = {
  folder: string;
  repository?: { source: string; trusted: string };
  builtIn(): Promise<Pick<Skill, "name" | "description">[]>;
};

/** A skill that is there, and how to read it. */
export type Listed = Pick<Skill, "name" | "origin"> & { read(): Promise<Skill> };

const REPOSITORY_FOLDERS = [".agents", ".claude", ".jcode", ".codex", ".github"].map(
  (folder) => `${folder}/skills`,
);
const MAX_FILES = 500;
const MAX_MB = 10;

/** Reads a familiar's skills. A later shelf is looked at only if a name is still missing. */
export async function findSkills(names: string[], sources: SkillSources): Promise<Skill[]> {
  const known = new Map<string, Listed>();
  const isMissing = (name: string) => !known.has(name);
  for (const list of listings(sources)) {
    if (!names.some(isMissing)) break;
    for (const skill of await list()) if (isMissing(skill.name)) known.set(skill.name, skill);
  }

  const unknown = names.filter(isMissing);
  const others =
    known.size > 0
      ? `The known ones are ${[...known.keys()].sort().join(", ")}.`
      : `There is none in ${sources.folder}, the repository or the harness.`;
  if (unknown.length > 0) throw new ConfigError(`There is no skill ${unknown.join(", ")}. ${others}`);
  return Promise.all([...new Set(names)].flatMap((name) => known.get(name)?.read() ?? []));
}

export function listings({ folder, repository, builtIn }: SkillSources): (() => Promise<Listed[]>)[] {
  const origin = "built-in" as const;
  return [
    () => inFolder(folder),
    async () => (repository ? inRepository(repository) : []),
    async () =>
      (await builtIn()).map(({ name, description }) => ({
        name,
        origin,
        read: async () => ({ name, description, origin }),
      })),
  ];
}

async function inFolder(folder: string): Promise<Listed[]> {
  const statOf = (...path: string[]) => stat(join(folder, ...path)).catch(() => undefined);
  const listed: Listed[] = [];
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

async function inRepository({ source, trusted }: NonNullable<SkillSources["repository"]>): Promise<Listed[]> {
  const lookUp = (paths: string[]) =>
    lookUpObjects(
      source,
      paths.map((path) => `${trusted}:${path}`),
    );

  async function read(name: string, root: string): Promise<Skill> {
    const [tree] = await lookUp([root]);
    const own = (tree ? await listTree(source, tree.id, ["."]) : []).filter(
      ({ path }) => !/(^|\/)\.\.\/|\n/.test(path),
    );
    const entries = own.map(({ path, size, mode }) => ({ path, size, isExecutable: mode !== "100644" }));
    return toSkill({ name, origin: "repository" }, entries, async () => {
      const found = await lookUp(own.map(({ path }) => `${root}/${path}`));
      const stray = own.find((_, index) => found[index]?.kind !== "blob");
      if (stray)
        throw new ConfigError(
          `In the skill ${name}, ${stray.path} does not lead to a file of the repository.`,
        );
      return found.map((file) => file?.bytes);
    });
  }

  const sources = await lookUp(REPOSITORY_FOLDERS);
  const candidates: { name: string; root: string }[] = [];
  for (const [index, shelf] of sources.entries())
    for (const name of shelf?.kind === "tree" ? await namesIn(source, shelf.id) : [])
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
  const misnamed = skillName.safeParse(name).error?.issues[0];
  if (misnamed) throw new ConfigError(`Rename the folder ${name}: ${misnamed.message}.`);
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
