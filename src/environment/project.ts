// A repository's files at one commit, as the pure functions that make a plan see them.

import { posix } from "node:path";
import { decodeText, FileError } from "../config/text-file.ts";
import { listTree, readObjects } from "../git/trees.ts";

const MAX_FILES_READ = 1000;
const MAX_FILE_KB = 512;
const MAX_ROUNDS = 12;

export type Project = {
  paths: readonly string[];
  /** Whether there is such a file or folder. */
  has(path: string): boolean;
  /** A file's text, or "" if there is none. Throws a `FileError` for one that is too large, or is not UTF-8. */
  read(path: string): string;
};

/** Where the files come from. `load` gives `undefined` for one that is missing, and may give "too large". */
export type FileSource = {
  paths: string[];
  load(paths: string[], maxBytes: number): Promise<(Uint8Array | "too large" | undefined)[]>;
};

/**
 * Calls a pure function of a project, and loads only the files that it reads. Which those are depends on what earlier ones
 * say, so it is called again until it asks for no new one.
 */
export async function withProject<T>(source: FileSource, compute: (project: Project) => T): Promise<T> {
  const files = new Set(source.paths);
  const folders = new Set<string>();
  for (const path of files)
    for (let up = posix.dirname(path); up !== "." && !folders.has(up); up = posix.dirname(up))
      folders.add(up);

  const loaded = new Map<string, Uint8Array | "too large" | undefined>();
  for (let round = 1; ; round += 1) {
    const wanted = new Set<string>();
    const result = compute({
      paths: source.paths,
      has: (path) => files.has(posix.normalize(path)) || folders.has(posix.normalize(path)),
      read(given) {
        const path = posix.normalize(given);
        if (files.has(path) && !loaded.has(path) && !path.includes("\n")) wanted.add(path);
        const bytes = loaded.get(path);
        if (bytes === "too large")
          throw FileError.about(path, `is larger than the limit of ${MAX_FILE_KB} KB`);
        return bytes ? decodeText(path, bytes).replaceAll("\r\n", "\n") : "";
      },
    });
    const next = [...wanted].slice(0, MAX_FILES_READ - loaded.size);
    if (next.length === 0 || round === MAX_ROUNDS) return result;
    const contents = await source.load(next, MAX_FILE_KB * 1024);
    for (const [index, path] of next.entries()) loaded.set(path, contents[index]);
  }
}

/** The files of `commit`, in the bare repository `source`. */
export async function filesOfCommit(source: string, commit: string): Promise<FileSource> {
  return {
    paths: (await listTree(source, commit)).map(({ path }) => path),
    async load(paths, maxBytes) {
      const literal = paths.map((path) => `:(literal)${path}`);
      const entries = await listTree(source, commit, literal);
      const small = entries.filter(({ size }) => size <= maxBytes).map(({ path }) => path);
      const names = small.map((path) => `${commit}:${path}`);
      const contents = await readObjects(source, names);
      return paths.map((path) => {
        const bytes = contents[small.indexOf(path)];
        // A small link can lead to a large file.
        return !small.includes(path) || (bytes && bytes.length > maxBytes) ? "too large" : bytes;
      });
    },
  };
}

/** The same project, as seen from one of its folders. */
export function within(project: Project, folder: string): Project {
  if (folder === ".") return project;
  return {
    get paths() {
      return project.paths.flatMap((path) =>
        path.startsWith(`${folder}/`) ? path.slice(folder.length + 1) : [],
      );
    },
    has: (path) => project.has(posix.join(folder, path)),
    read: (path) => project.read(posix.join(folder, path)),
  };
}

export function isInFolder(path: string, folder: string): boolean {
  return folder === "." || path === folder || path.startsWith(`${folder}/`);
}
