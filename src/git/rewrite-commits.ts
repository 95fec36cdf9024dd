import type { Signature } from "../run/run.ts";
import { git } from "./git.ts";
import { readObjects } from "./trees.ts";

type RewriteOptions = { signature: Signature; reword(message: string): string; published: string[] };

/**
 * Writes a run's own commits anew, with the same files, under our name and with their messages reworded. A harness
 * can put anything in a commit's header. One that needs no change keeps its id. Returns the new head.
 */
export async function rewriteCommits(
  cwd: string,
  head: string,
  { signature, reword, published }: RewriteOptions,
): Promise<string> {
  const input = `${[head, ...published.map((commit) => `^${commit}`)].join("\n")}\n`;
  const ids = (await git(["rev-list", "--topo-order", "--reverse", "--stdin"], { cwd, input }))
    .split("\n")
    .filter(Boolean);
  const commits = await readObjects(cwd, ids);
  const identity = `${signature.name.replace(/[<>\n]/g, "")} <${signature.email}>`;
  const renamed = new Map<string, string>();

  for (const [index, id] of ids.entries()) {
    const original = commits[index] ?? Buffer.alloc(0);
    const [header = "", ...paragraphs] = original.toString().split("\n\n");
    const lines = header.split("\n").flatMap((line) => {
      const [field, value = ""] = line.split(" ");
      if (field === "tree" || field === "parent") return `${field} ${renamed.get(value) ?? value}`;
      return field === "author" || field === "committer"
        ? `${field} ${identity}${line.slice(line.lastIndexOf(">") + 1)}`
        : [];
    });
    const text = `${lines.join("\n")}\n\n${reword(paragraphs.join("\n\n")).trim()}\n`;
    if (!original.equals(Buffer.from(text)))
      renamed.set(id, await git(["hash-object", "-t", "commit", "-w", "--stdin"], { cwd, input: text }));
  }
  return renamed.get(head) ?? head;
}
