const SLUG_LENGTH = 40;

/** What comes before the part that `freshBranch` adds to a familiar's id, and the issue's number in that part. */
const OWN_PART = /^(.+?)[/-](?:issue-(\d+)|task)(?:-[^/]*)?$/;

type BranchTopic = { number?: number; title: string; tag?: string };

/**
 * Names a new branch, such as `cody/issue-7-crash-on-start`, and adds a number if that is taken. Without an issue,
 * `task` replaces `issue-7`.
 */
export function freshBranch(familiar: string, issue: BranchTopic, taken: Set<string>): string {
  // Git cannot have both a branch `cody` and a branch `cody/…`.
  const prefix = `${familiar}${taken.has(familiar) ? "-" : "/"}${issue.number ? `issue-${issue.number}` : "task"}`;
  const wanted = [prefix, slugOf(issue.title), issue.tag].filter(Boolean).join("-");
  return firstFree(wanted, taken);
}

/** `wanted`, with a number added if that is taken. */
export function firstFree(wanted: string, taken: Set<string>): string {
  const isTaken = (name: string) =>
    taken.has(name) || [...taken].some((other) => other.startsWith(`${name}/`));

  let name = wanted;
  for (let count = 2; isTaken(name); count += 1) name = `${wanted}-${count}`;
  return name;
}

/** Of `familiars`, the one that a branch is named after. A branch rule may have put more before that name. */
export function familiarOfBranch<T extends { id: string }>(branch: string, familiars: T[]): T | undefined {
  const before = OWN_PART.exec(branch)?.[1];
  return familiars
    .filter(
      ({ id }) => before === id || (before?.endsWith(id) && /[/_.-]$/.test(before.slice(0, -id.length))),
    )
    .sort((a, b) => b.id.length - a.id.length)[0];
}

/** Whether `freshBranch` may have named a branch. */
export function looksLikeOurs(branch: string): boolean {
  return OWN_PART.test(branch);
}

/** Whether `freshBranch` has named a branch after an issue, or after a task with that tag. */
export function isBranchFor(branch: string, { number, tag }: BranchTopic): boolean {
  return tag ? branch.split("-").includes(tag) : issueOfBranch(branch) === number;
}

/** The number of the issue that a branch is named after. */
export function issueOfBranch(branch: string): number | undefined {
  return Number(OWN_PART.exec(branch)?.[2]) || undefined;
}

function slugOf(title: string): string {
  const unaccented = title.normalize("NFKD").replace(/[\p{M}'’]/gu, "");
  const words = unaccented.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const slug = words.join("-");
  return slug.length <= SLUG_LENGTH ? slug : slug.slice(0, SLUG_LENGTH + 1).replace(/-[^-]*$|.$/, "");
}
