// In the sandbox, a new LFS file is committed with its contents. So a bundle stays the only way out, and the gate reads
// what the file holds. It becomes a pointer here, once the work has passed.

import { join } from "node:path";
import { git, gitBytes } from "./git.ts";
import { type CommitRange, changesByCommit } from "./inspection.ts";
import { type LfsObject, lfsFilesAmong, objectOf, pointerTo } from "./lfs-pointers.ts";
import { featuresOf } from "./survey.ts";
import { listTree } from "./trees.ts";

export type LfsConversion = {
  /** What the commits point to once they are converted. */
  files: { path: string; object: LfsObject }[];
  /** An object's contents, unless the harness committed only its pointer. */
  read(object: LfsObject): Promise<Buffer | undefined>;
  /** Returns the id of a tree in which the new contents are replaced by pointers. */
  convertTree(tree: string): Promise<string>;
};

/** Plans the conversion of a quarantine's commits, by the last one's attributes. Most work needs none. */
export async function planLfsConversion(range: CommitRange): Promise<LfsConversion | undefined> {
  const { cwd, start, head } = range;
  if (!(await featuresOf(cwd, head)).hasLfs) return undefined;

  const keyOf = ({ id, path }: { id: string; path: string }) => `${id} ${path}`;
  const [changes, original] = await Promise.all([changesByCommit(range), listTree(cwd, start)]);
  const untouched = new Set(original.map(keyOf));
  const index = join(cwd, "lfs.index");
  const changed = await lfsFilesAmong(
    changes.filter((file) => !untouched.has(keyOf(file))),
    { cwd, commit: head, index },
  );
  if (changed.length === 0) return undefined;

  const readBlob = (id: string) => gitBytes(["cat-file", "blob", id], { cwd });
  const files: LfsConversion["files"] = [];
  const blobOfObject = new Map<string, string>();
  const pointerOfFile = new Map<string, string>();
  for (const file of changed) {
    const object = file.object ?? objectOf(await readBlob(file.id));
    files.push({ path: file.path, object });
    if (file.object) continue;
    blobOfObject.set(object.oid, file.id);
    pointerOfFile.set(
      keyOf(file),
      await git(["hash-object", "-w", "--stdin"], { cwd, input: pointerTo(object) }),
    );
  }

  return {
    files,
    async read({ oid }) {
      const blob = blobOfObject.get(oid);
      return blob === undefined ? undefined : readBlob(blob);
    },
    async convertTree(tree) {
      const entries = (await listTree(cwd, tree)).flatMap((file) => {
        const pointer = pointerOfFile.get(keyOf(file));
        return pointer ? `${file.mode} ${pointer}\t${file.path}\0` : [];
      });
      if (entries.length === 0) return tree;
      const options = { cwd, env: { GIT_INDEX_FILE: index } };
      await git(["read-tree", tree], options);
      await git(["update-index", "-z", "--index-info"], { ...options, input: entries.join("") });
      return git(["write-tree"], options);
    },
  };
}
