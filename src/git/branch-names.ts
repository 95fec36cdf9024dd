const SLUG_LENGTH = 40;

/**
 * Names a new branch, such as `cody/issue-7-crash-on-start`, and adds a number if that is taken. Without an issue,
 * `task` replaces `issue-7`.
 */
export function freshBranch(
  familiar: string,
  issue: { number?: number; title: string },
  taken: Set<string>,
): string {
  // Git cannot have both a branch `cody` and a branch `cody/…`.
  const prefix = `${familiar}${taken.has(familiar) ? "-" : "/"}${issue.number ? `issue-${issue.number}` : "task"}`;
  const wanted = [prefix, slugOf(issue.title)].filter(Boolean).join("-");
  const isTaken = (name: string) =>
    taken.has(name) || [...taken].some((other) => other.startsWith(`${name}/`));

  let name = wanted;
  for (let count = 2; isTaken(name); count += 1) name = `${wanted}-${count}`;
  return name;
}

/** The inverse of `freshBranch`: the familiar and the issue number in a branch's name. */
export function parseBranch(branch: string): { familiar: string; issue: number } | undefined {
  const [, familiar, issue] =
    /^([\w-]+)\/issue-(\d+)(?:-|$)/.exec(branch) ?? /^([\w-]+?)-issue-(\d+)(?:-|$)/.exec(branch) ?? [];
  return familiar === undefined ? undefined : { familiar, issue: Number(issue) };
}

function slugOf(title: string): string {
  const unaccented = title.normalize("NFKD").replace(/[\p{M}'’]/gu, "");
  const words = unaccented.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const slug = words.join("-");
  return slug.length <= SLUG_LENGTH ? slug : slug.slice(0, SLUG_LENGTH + 1).replace(/-[^-]*$|.$/, "");
}
