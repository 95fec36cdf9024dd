import { git } from "../git/git.ts";
import { LINK_MODE, readFiles } from "../git/trees.ts";

/** A bare repository, the commit that a run starts on, and that of the default branch. */
type Commits = { source: string; start: string; trusted: string };

/** Harnesses and their models take these as orders, in any folder. */
export const INSTRUCTION_FILES = ["AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md"];

/** `instructions.md`: the policy's, then the default branch's own. */
export async function readInstructions({ source, trusted }: Commits, fromPolicy: string): Promise<string> {
  const files = await readFiles(source, trusted, ["AGENTS.md", "CLAUDE.md"]);
  // One is often a link to the other.
  const distinct = [...files].filter(
    ([, text], index, all) => text.trim() && all.findIndex(([, other]) => other === text) === index,
  );
  return [fromPolicy.trim(), ...distinct.map(([name, text]) => `From ${name}:\n\n${text.trim()}`)]
    .filter(Boolean)
    .join("\n\n");
}

/** The instruction files and harness `configuration`, in any folder, that differ from the default branch's. Links always count, since their target may differ. */
export async function untrustedInstructions(
  { source, trusted, start }: Commits,
  configuration: string[],
): Promise<string[]> {
  if (start === trusted) return [];
  const paths = [...INSTRUCTION_FILES, ...configuration].flatMap((name) => [
    `:(glob)**/${name}`,
    `:(glob)**/${name}/**`,
  ]);
  const list = async (commit: string) => {
    const empty = await git(["hash-object", "-t", "tree", "--stdin"], { cwd: source });
    const listing = await git(["diff-tree", "-r", "-z", empty, commit, "--", ...paths], { cwd: source });
    return [...listing.matchAll(/:\d+ (\d+) \w+ (\w+) A\0([^\0]+)\0/g)].map(([whole, mode, , path = ""]) => ({
      whole,
      mode,
      path,
    }));
  };
  const [present, vouched] = await Promise.all([list(start), list(trusted)]);
  const same = new Set(vouched.map(({ whole }) => whole));
  return present.filter(({ whole, mode }) => mode === LINK_MODE || !same.has(whole)).map(({ path }) => path);
}
