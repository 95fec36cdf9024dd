import { git } from "./git.ts";

/** The value of one attribute for each path, by the `.gitattributes` files of `commit`. `index` is a free path for a temporary index. */
export async function attributeOf(
  attribute: string,
  paths: string[],
  { cwd, commit, index }: { cwd: string; commit: string; index: string },
): Promise<string[]> {
  // Before git 2.40, a bare repository's attributes can only be read from an index.
  const env = { GIT_INDEX_FILE: index };
  await git(["read-tree", commit], { cwd, env });
  const input = paths.map((path) => `${path}\0`).join("");
  const answers = await git(["check-attr", "--cached", "-z", "--stdin", attribute], { cwd, env, input });
  // Each answer is a path, the attribute and its value.
  return answers.split("\0").filter((_, position) => position % 3 === 2);
}
