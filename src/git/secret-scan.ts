import type { FindSecrets } from "../text/redactor.ts";
import { gitStream, tryGit } from "./git.ts";

/** A blob or a tree. Trees are scanned too, since a file's name can hold a secret. */
type GitFile = { id: string; size: number; path: string };

/** The repository at `cwd`, and the commits in it that are already on GitHub. */
type Published = { cwd: string; start: string; base?: string };

/** Consecutive windows overlap by the size of the longest secret in UTF-16, so that none is missed at a boundary. */
const OVERLAP_BYTES = 40_000;

/** With more secrets than this, all count as new: checking each against the history would take too long. */
const MAX_SECRETS_CHECKED = 50;

/** The paths of the `files` that contain a secret which the repository did not already have. */
export async function pathsWithSecrets(
  files: GitFile[],
  published: Published,
  findSecrets: FindSecrets,
): Promise<string[]> {
  const found = await scan(files, published.cwd, findSecrets);
  const paths = new Set<string>();
  for (const [secret, path] of found)
    if (
      found.size > MAX_SECRETS_CHECKED ||
      !(await isAlreadyPublished({ secret, path }, published, findSecrets))
    )
      paths.add(path);
  return [...paths];
}

/** Maps each secret to the path of a file that contains it. Files are streamed, never loaded whole. */
async function scan(files: GitFile[], cwd: string, findSecrets: FindSecrets): Promise<Map<string, string>> {
  const found = new Map<string, string>();
  // git prints each object's size on a line, then its contents, then a newline.
  const printedLength = (file?: GitFile) => (file ? `${file.size}\n\n`.length + file.size : Infinity);
  let index = 0;
  let unread = printedLength(files[0]);
  let window = Buffer.alloc(0);

  const input = files.map(({ id }) => `${id}\n`).join("");
  for await (let chunk of gitStream(["cat-file", "--batch=%(objectsize)"], { cwd, input })) {
    while (chunk.length > 0) {
      const piece = chunk.subarray(0, unread);
      window = Buffer.concat([window.subarray(-OVERLAP_BYTES), piece]);
      for (const secret of findSecrets(window))
        if (found.size <= MAX_SECRETS_CHECKED) found.set(secret, files[index]?.path || ".");

      chunk = chunk.subarray(piece.length);
      unread -= piece.length;
      if (unread > 0) continue;
      index += 1;
      unread = printedLength(files[index]);
      window = Buffer.alloc(0);
    }
  }
  return found;
}

/** A secret that the repository already has, such as a test key, is not a leak. */
async function isAlreadyPublished(
  { secret, path }: { secret: string; path: string },
  { cwd, start, base = start }: Published,
  findSecrets: FindSecrets,
): Promise<boolean> {
  const lines = secret.split(/\r?\n/).filter((line) => !line.includes("-----") || line === secret);
  const longest = lines.reduce((a, b) => (b.length > a.length ? b : a), "") || secret;
  const grep = ["grep", "--quiet", "--fixed-strings", "-f", "-", start, base];
  if (!(await tryGit(grep, { cwd, input: longest })).failed) return true;

  // git grep does not read UTF-16, so the file's earlier version is scanned too.
  const { stdout } = await tryGit(["cat-file", "--batch-check"], { cwd, input: `${start}:${path}\n` });
  const [, id, size] = /^(\w+) blob (\d+)$/.exec(stdout) ?? [];
  return id !== undefined && (await scan([{ id, size: Number(size), path }], cwd, findSecrets)).has(secret);
}
