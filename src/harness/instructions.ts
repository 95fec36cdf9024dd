import { posix } from "node:path";
import { findFiles, LINK_MODE, lookUpObjects } from "../git/trees.ts";

/** A bare repository, the commit that a run starts on, and that of the default branch. */
type Commits = { source: string; start: string; trusted: string };

/** Harnesses and their models take these as instructions, in any folder. */
export const INSTRUCTION_FILES = ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md"];

/** Those that harnesses would load from the default branch. A `.local` or `.override` file is one person's own. */
const LOADED = [
  "**/AGENTS.md",
  "**/CLAUDE.md",
  "**/.claude/rules/**/*.md",
  ".github/copilot-instructions.md",
  ".github/instructions/**/*.instructions.md",
];

/** As in Claude Code: `@path` at the start of a word, outside code, up to five files deep. */
const IMPORT = /(?<=^|\s)@([\w./-]*[\w-])/g;
const CODE = /^ {0,3}(```|~~~)[\s\S]*?(^ {0,3}\1|(?![\s\S]))|`[^`\n]*`/gm;
const MAX_IMPORT_DEPTH = 5;
const MAX_FILES = 200;
const MAX_FILE_LENGTH = 100_000;

/** `folder` is the one whose files it is about, or "" for all. */
type InstructionFile = { path: string; folder: string; text: string };

/** `instructions.md`: the policy's, then the default branch's own, from the top folder down. */
export async function readInstructions({ source, trusted }: Commits, fromPolicy: string): Promise<string> {
  const files = await findInstructions(source, trusted);
  // One is often a link to another.
  const distinct = files.filter(
    ({ folder, text }, index) =>
      text && files.findIndex((other) => other.text === text && other.folder === folder) === index,
  );
  const sections = distinct
    .toSorted((a, b) => a.folder.localeCompare(b.folder))
    .map(
      ({ path, folder, text }) => `From ${path}${folder && `, for the files under ${folder}`}:\n\n${text}`,
    );
  return [fromPolicy.trim(), ...sections].filter(Boolean).join("\n\n");
}

/** A commit's instruction files, and those that they import. An import that does not exist yet has no text. */
export async function findInstructions(source: string, commit: string): Promise<InstructionFile[]> {
  const files: InstructionFile[] = [];
  const found = await findFiles(source, commit, LOADED);
  const depthOf = (path: string) => path.split("/").length;
  let wanted = found
    .map(({ path }) => ({ path, folder: path.replace(/(^|(?<=\/))(\.(claude|github)\/.*|[^/]*)$/, "") }))
    .toSorted((a, b) => depthOf(a.folder) - depthOf(b.folder));
  const known = new Set(wanted.map(({ path }) => path));

  for (let depth = 0; wanted.length > 0; depth += 1) {
    const room = MAX_FILES - files.filter(({ text }) => text).length;
    const batch = wanted.filter(({ path }) => !path.includes("\n")).slice(0, room);
    const objects = await lookUpObjects(
      source,
      batch.map(({ path }) => `${commit}:${path}`),
    );
    wanted = [];
    for (const [index, { path, folder }] of batch.entries()) {
      if (objects[index]?.kind === "tree") continue;
      const text = new TextDecoder().decode(objects[index]?.bytes).slice(0, MAX_FILE_LENGTH).trim();
      files.push({ path, folder, text });
      for (const imported of depth < MAX_IMPORT_DEPTH ? importsIn(text, path) : []) {
        if (known.has(imported)) continue;
        known.add(imported);
        wanted.push({ path: imported, folder });
      }
    }
  }
  return files;
}

/** The paths that a file imports. One that would lead out of the repository is left out. */
function importsIn(text: string, from: string): string[] {
  return Array.from(text.replace(CODE, " ").matchAll(IMPORT), ([, path = ""]) => path)
    .filter((path) => !posix.isAbsolute(path))
    .map((path) => posix.join(posix.dirname(from), path))
    .filter((path) => !/^\.\.?(\/|$)/.test(path))
    .slice(0, MAX_FILES);
}

/** The instruction files and harness `configuration`, in any folder, that differ from the default branch's. Links always count, since their target may differ. */
export async function untrustedInstructions(
  { source, trusted, start }: Commits,
  configuration: string[],
): Promise<string[]> {
  if (start === trusted) return [];
  const globs = [...INSTRUCTION_FILES, ...configuration].flatMap((name) => [`**/${name}`, `**/${name}/**`]);
  const [present, vouched] = await Promise.all([
    findFiles(source, start, globs),
    findFiles(source, trusted, globs),
  ]);
  const same = new Set(vouched.map((file) => JSON.stringify(file)));
  return present
    .filter((file) => file.mode === LINK_MODE || !same.has(JSON.stringify(file)))
    .map(({ path }) => path);
}
