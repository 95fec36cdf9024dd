import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { parseYaml } from "../config/yaml-file.ts";
import { LINK_MODE, listTree, readObjects } from "../git/trees.ts";
import { messageOf } from "../host/errors.ts";
import { Unfit } from "./harnesses/driver.ts";

type Files = Map<string, { bytes: Uint8Array; isExecutable: boolean }>;

/** One that is built into the harness has no files. */
export type Skill = {
  name: string;
  description: string;
  origin: "operator" | "repository" | "built-in";
  files?: Files;
};

/** Where skills are looked up, in this order. */
export type Shelves = {
  folder: string;
  repository?: { source: string; trusted: string };
  builtIn(): Promise<Pick<Skill, "name" | "description">[]>;
};

/** A skill that is there, and how to read it. */
export type Listed = Pick<Skill, "name" | "origin"> & { read(): Promise<Skill> };

const REPOSITORY_FOLDERS = [".agents", ".claude", ".jcode", ".codex", ".github"].map(
  (folder) => `${folder}/skills/`,
);
const MAX_FILES = 500;
const MAX_MB = 10;

const frontMatter = z.object({ name: z.string().optional(), description: z.string().trim().min(1) });

/** Reads a familiar's skills. A later shelf is looked at only if a name is still missing. */
export async function findSkills(names: string[], shelves: Shelves): Promise<Skill[]> {
  const known = new Map<string, Listed>();
  const isMissing = (name: string) => !known.has(name);
  for (const list of listings(shelves)) {
    if (!names.some(isMissing)) break;
    for (const skill of await list()) if (isMissing(skill.name)) known.set(skill.name, skill);
  }

  const unknown = names.filter(isMissing);
  const others =
    known.size > 0
      ? `The known ones are ${[...known.keys()].sort().join(", ")}.`
      : `There is none in ${shelves.folder}, the repository or the harness.`;
  if (unknown.length > 0) throw new Unfit(`There is no skill ${unknown.join(", ")}. ${others}`);
  return Promise.all([...new Set(names)].flatMap((name) => known.get(name)?.read() ?? []));
}

export function listings({ folder, repository, builtIn }: Shelves): (() => Promise<Listed[]>)[] {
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
        (path) => !/(^|\/)\.(git|env)\b/.test(path),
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

async function inRepository({ source, trusted }: NonNullable<Shelves["repository"]>): Promise<Listed[]> {
  const all = (await listTree(source, trusted, REPOSITORY_FOLDERS)).filter(
    ({ mode, path }) => mode !== LINK_MODE && !/(^|\/)\.\.\//.test(path),
  );
  const roots = REPOSITORY_FOLDERS.flatMap((folder) =>
    all.flatMap(({ path }) =>
      path.startsWith(folder) ? (/^[^/]+\/skills\/[^/]+\/(?=SKILL\.md$)/.exec(path) ?? []) : [],
    ),
  );
  return roots.map((root) => {
    const skill = { name: root.split("/")[2] ?? "", origin: "repository" } as const;
    const own = all.filter(({ path }) => path.startsWith(root));
    const entries = own.map(({ path, size, mode }) => ({
      path: path.slice(root.length),
      size,
      isExecutable: mode === "100755",
    }));
    return {
      ...skill,
      read: () =>
        toSkill(skill, entries, () =>
          readObjects(
            source,
            own.map(({ id }) => id),
          ),
        ),
    };
  });
}

async function toSkill(
  { name, origin }: Pick<Skill, "name" | "origin">,
  entries: { path: string; size: number; isExecutable: boolean }[],
  readAll: () => Promise<(Uint8Array | undefined)[]>,
): Promise<Skill> {
  if (entries.length > MAX_FILES || entries.reduce((sum, { size }) => sum + size, 0) > MAX_MB * 1024 * 1024)
    throw new Unfit(`The skill ${name} is past the limit of ${MAX_FILES} files and ${MAX_MB} MB.`);
  const contents = await readAll();
  const files: Files = new Map(
    entries.map(({ path, isExecutable }, index) => [
      path,
      { bytes: contents[index] ?? new Uint8Array(), isExecutable },
    ]),
  );

  const text = new TextDecoder().decode(files.get("SKILL.md")?.bytes).replaceAll("\r\n", "\n");
  files.set("SKILL.md", { bytes: Buffer.from(text), isExecutable: false });
  try {
    const [yaml = ""] = /^---[ \t]*\n.*?(?=\n---)/s.exec(text) ?? [];
    const stated = parseYaml(frontMatter, yaml, `${name}/SKILL.md`);
    if ((stated.name ?? name) !== name) throw new Error(`Its SKILL.md names it ${stated.name}.`);
    return { name, origin, description: stated.description.replace(/\s+/g, " "), files };
  } catch (error) {
    throw new Unfit(
      `The skill ${name} must start with front matter that has its name and a description.\n${messageOf(error)}`,
    );
  }
}
