import { identityOf, type Signature } from "../run/inputs.ts";
import { git } from "./git.ts";
import { readObjects } from "./trees.ts";

type RewriteOptions = {
  /** Without it, each commit keeps its author and committer. */
  signature?: Signature;
  reword(message: string): string;
  published: string[];
  convertTree?(tree: string): Promise<string>;
};

/**
 * Rewrites a run's commits with our identity, reworded messages and converted trees. All other header fields
 * are dropped, since a harness can put anything there. An unchanged commit keeps its id. Returns the new head.
 */
export async function rewriteCommits(
  cwd: string,
  head: string,
  { signature, reword, published, convertTree }: RewriteOptions,
): Promise<string> {
  const ids = await commitsUpTo(cwd, head, published);
  const commits = await readObjects(cwd, ids);
  const identity = signature && identityOf(signature);
  const newIds = new Map<string, string>();

  for (const [index, id] of ids.entries()) {
    const original = commits[index] ?? Buffer.alloc(0);
    const [header = "", ...paragraphs] = original.toString().split("\n\n");
    const tree = header.slice("tree ".length, header.indexOf("\n"));
    if (convertTree) newIds.set(tree, await convertTree(tree));
    const lines = header.split("\n").flatMap((line) => {
      const [field, value = ""] = line.split(" ");
      if (field === "tree" || field === "parent") return `${field} ${newIds.get(value) ?? value}`;
      if (field !== "author" && field !== "committer") return [];
      return identity ? `${field} ${identity}${line.slice(line.lastIndexOf(">") + 1)}` : line;
    });
    const text = `${lines.join("\n")}\n\n${reword(paragraphs.join("\n\n")).trim()}\n`;
    if (!original.equals(Buffer.from(text)))
      newIds.set(id, await git(["hash-object", "-t", "commit", "-w", "--stdin"], { cwd, input: text }));
  }
  return newIds.get(head) ?? head;
}

/** The commits that lead to `head` and to none of `published`, each after its parents. */
export async function commitsUpTo(
  cwd: string,
  head: string,
  published: string[],
  ...flags: string[]
): Promise<string[]> {
  const input = `${[head, ...published.map((commit) => `^${commit}`)].join("\n")}\n`;
  const listing = await git(["rev-list", "--topo-order", "--reverse", ...flags, "--stdin"], { cwd, input });
  return listing.split("\n").filter(Boolean);
}

/** One commit on top of `start`, with the files of `head` and the messages of the commits in between, merges aside. */
export async function squash(cwd: string, start: string, head: string): Promise<string> {
  const [last = ""] = (await readObjects(cwd, [head])).map(String);
  const [tree, ...header] = last.slice(0, last.indexOf("\n\n")).split("\n");
  const people = header.filter((line) => /^(author|committer) /.test(line));
  const messages = await git(["log", "--reverse", "--no-merges", "--format=%B", `${start}..${head}`], {
    cwd,
  });
  const input = `${[tree, `parent ${start}`, ...people].join("\n")}\n\n${messages}`;
  return git(["hash-object", "-t", "commit", "-w", "--stdin"], { cwd, input });
}
