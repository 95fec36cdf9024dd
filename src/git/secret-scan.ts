import type { FindSecrets } from "../text/redactor.ts";
import { gitStream, tryGit } from "./git.ts";

/** A file, or a folder's list of names. */
type GitFile = { id: string; size: number; path: string };

/** The repository `cwd`, and the commits whose contents are on GitHub already. */
type Published = { cwd: string; start: string; base?: string };

/** The longest secret in UTF-16, which must be seen whole wherever a piece of a file ends. */
const OVERLAP = 40_000;

/** Past this many, nobody checks whether the repository had them before. */
const SECRETS_TRACED = 50;

/** The paths of those `files` that hold a secret which the repository did not have before. */
export async function pathsWithSecrets(
  files: GitFile[],
  published: Published,
  findSecrets: FindSecrets,
): Promise<string[]> {
  const found = await scan(files, published.cwd, findSecrets);
  const paths = new Set<string>();
  for (const [secret, path] of found)
    if (found.size > SECRETS_TRACED || !(await wasThere({ secret, path }, published, findSecrets)))
      paths.add(path);
  return [...paths];
}

/** Each secret, with the path of a file that has it. No file is ever whole in memory. */
async function scan(files: GitFile[], cwd: string, findSecrets: FindSecrets): Promise<Map<string, string>> {
  const found = new Map<string, string>();
  // git prints each file between a line with its size and an empty one.
  const printedLength = (file?: GitFile) => (file ? `${file.size}\n\n`.length + file.size : Infinity);
  let index = 0;
  let unread = printedLength(files[0]);
  let window = Buffer.alloc(0);

  const input = files.map(({ id }) => `${id}\n`).join("");
  for await (let chunk of gitStream(["cat-file", "--batch=%(objectsize)"], { cwd, input })) {
    while (chunk.length > 0) {
      const piece = chunk.subarray(0, unread);
      window = Buffer.concat([window.subarray(-OVERLAP), piece]);
      for (const secret of findSecrets(window))
        if (found.size <= SECRETS_TRACED) found.set(secret, files[index]?.path || ".");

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

/** A test key that the repository already has is no leak. */
async function wasThere(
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
