import type { FindSecrets, Secret } from "../text/redactor.ts";
import { gitStream, tryGit } from "./git.ts";

/** A blob or a tree. Trees are scanned too, since a file's name can hold a secret. */
type GitFile = { id: string; size: number; path: string };

/** The repository at `cwd`, and the commits in it that are already on GitHub. */
type Published = { cwd: string; start: string; base?: string };

/** Consecutive windows overlap by the size of the longest secret in UTF-16, so that none is missed at a boundary. */
const OVERLAP_BYTES = 40_000;

/** With more secrets than this, all count as new: checking each against the history would take too long. */
const MAX_SECRETS_CHECKED = 50;

/** A secret, and a file that contains it. */
type Find = Secret & { path: string };

/** The secrets in `files` that the repository did not already have. */
export async function findNewSecrets(
  files: GitFile[],
  published: Published,
  findSecrets: FindSecrets,
): Promise<Find[]> {
  const finds = await scan(files, published.cwd, findSecrets);
  const isTooMany = new Set(finds.map(({ text }) => text)).size > MAX_SECRETS_CHECKED;
  // The search has stopped listing them, so a real one may be hidden behind many dummies.
  if (isTooMany) return finds.map((find) => ({ ...find, looksMadeUp: false }));

  const isOld = new Map<string, boolean>();
  for (const find of finds)
    if (!isOld.has(find.text)) isOld.set(find.text, await isAlreadyPublished(find, published, findSecrets));
  return finds.filter(({ text }) => !isOld.get(text));
}

/** Files are streamed, never loaded whole. */
async function scan(files: GitFile[], cwd: string, findSecrets: FindSecrets): Promise<Find[]> {
  const finds = new Map<string, Find>();
  const texts = new Set<string>();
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
      const path = files[index]?.path || ".";
      for (const secret of texts.size > MAX_SECRETS_CHECKED ? [] : findSecrets(window)) {
        texts.add(secret.text);
        finds.set(`${path}\0${secret.text}`, { ...secret, path });
      }

      chunk = chunk.subarray(piece.length);
      unread -= piece.length;
      if (unread > 0) continue;
      index += 1;
      unread = printedLength(files[index]);
      window = Buffer.alloc(0);
    }
  }
  return [...finds.values()];
}

/** A secret that the repository already has, such as a test key, is not a leak. */
async function isAlreadyPublished(
  { text: secret, path }: Find,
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
  return (
    id !== undefined &&
    (await scan([{ id, size: Number(size), path }], cwd, findSecrets)).some(({ text }) => text === secret)
  );
}
