// The patterns of GitHub's branch rules, and how a branch's name or a commit's subject can be made to match them.

import type { Affix, RulePattern } from "../run/inputs.ts";
import { cut, inlineCode } from "../text/markdown.ts";

const COMMON_FOLDERS = ["fix", "feature", "feat", "bugfix", "chore"];
const COMMON_TYPES = ["fix", "chore"];
const TICKET_KEY = /\b[A-Z][A-Z\d]{1,9}-\d{1,7}\b/g;
/** Such as `docs:`, `[core]` or `:bug:`. A prefix with a digit may be another task's ticket. */
const SUBJECT_PREFIX = /^(?:[a-z]{1,20}:|\[[a-z]{1,20}\]|:[a-z_]{1,30}:|\p{Extended_Pictographic})(?= )/iu;
/** The `api` of `fix(api): …`. */
const SCOPE = /^[a-z]{1,20}\(([a-z_/-]{1,30})\)!?: /i;
const MAX_OF_A_KIND = 5;
const MAX_SCOPES = 30;

export type Matcher = (text: string) => boolean;

/** A test of whether a text satisfies all of the patterns. Regular expressions are RE2's, as on GitHub. */
export async function compilePatterns(patterns: RulePattern[]): Promise<Matcher> {
  const matchers = await Promise.all(patterns.map(compile));
  return (text) => matchers.every((matches) => matches(text));
}

async function compile({ operator, pattern, negate }: RulePattern): Promise<Matcher> {
  if (operator === "starts_with") return (text) => text.startsWith(pattern) !== negate;
  if (operator === "ends_with") return (text) => text.endsWith(pattern) !== negate;
  if (operator === "contains") return (text) => text.includes(pattern) !== negate;
  const { RE2JS } = await import("re2js");
  try {
    const expression = RE2JS.compile(pattern);
    return (text) => expression.matcher(text).find() !== negate;
  } catch {
    // GitHub will judge what we cannot.
    return () => true;
  }
}

/** Other names for a new branch, each of which still holds `wanted`. `request` may name a ticket. */
export function otherBranchNames(
  wanted: string,
  patterns: RulePattern[],
  branches: string[],
  request: string,
): string[] {
  const required = patterns.filter(({ negate }) => !negate);
  const inUse = branches.flatMap((name) => /^([\w-]+)\//.exec(name)?.[1] ?? []);
  const isCommon = (folder: string) => COMMON_FOLDERS.includes(folder);
  const folders = [
    ...COMMON_FOLDERS.filter((folder) => inUse.includes(folder)),
    ...COMMON_FOLDERS,
    // A folder such as `release` may start a deployment, so it is used only if a pattern asks for it and allows no common one.
    ...wordsIn(required).filter((word) => !isCommon(word)),
  ].filter((folder) => !branches.includes(folder));

  const starts = [
    ...literalsOf(required, "starts_with").map((start) => (/[/_.-]$/.test(start) ? start : `${start}/`)),
    "",
    ...folders.map((folder) => `${folder}/`),
  ];
  const tickets = ["", ...ticketsIn(request).map((key) => `${key}-`)];
  const ends = [
    "",
    ...literalsOf(required, "ends_with", "contains").map((end) => `-${end.replace(/^-/, "")}`),
  ];
  const names = tickets.flatMap((ticket) =>
    [wanted, wanted.replaceAll("/", "-")].flatMap((name) =>
      starts.flatMap((start) => ends.map((end) => start + ticket + name + end)),
    ),
  );
  return [...new Set(names)].filter((name) => name !== wanted && /^\w[\w/.-]*[\w-]$/.test(name));
}

/** What may be put around a commit's subject, the least first. `subjects` are those of the repository's recent commits. */
export function subjectAffixes(
  patterns: RulePattern[],
  { request, issue, subjects }: { request: string; issue?: number; subjects: string[] },
): Affix[] {
  const required = patterns.filter(({ negate }) => !negate);
  const references = [...ticketsIn(request), ...(issue ? [`#${issue}`] : [])];
  const inHistory = new Set(subjects.flatMap((subject) => SUBJECT_PREFIX.exec(subject) ?? []));
  const scopesInHistory = subjects.flatMap((subject) => SCOPE.exec(subject)?.[1] ?? []);
  const scopes = new Set(["general", ...scopesInHistory.slice(0, MAX_OF_A_KIND), ...wordsIn(required)]);
  const before = [
    "",
    ...literalsOf(required, "starts_with").map((start) => `${start.trimEnd()} `),
    ...COMMON_TYPES.map((type) => `${type}: `),
    ...ticketsIn(request).flatMap((key) => [
      `${key} `,
      `${key}: `,
      `[${key}] `,
      `fix(${key}): `,
      `fix: ${key} `,
    ]),
    ...[...inHistory].slice(0, MAX_OF_A_KIND).map((prefix) => `${prefix} `),
    ...[...scopes].slice(0, MAX_SCOPES).map((scope) => `fix(${scope}): `),
  ];
  const after = [
    "",
    ...literalsOf(required, "ends_with", "contains").map((end) => ` ${end.trim()}`),
    ...references.flatMap((key) => [` (${key})`, ` ${key}`]),
  ];
  return after.flatMap((end) => before.map((start) => ({ before: start, after: end })));
}

/** A subject with its affix: as it is, and in lower case, which conventional commits often require. */
export function withAffix(subject: string, { before, after }: Affix): string[] {
  return [subject, subject.replace(/^\p{Lu}/u, (first) => first.toLowerCase())].map(
    (each) => before + each + after,
  );
}

export function describePattern({ operator, pattern, negate }: RulePattern): string {
  const verb = { starts_with: "start with", ends_with: "end with", contains: "contain" }[operator] ?? "match";
  return `must ${negate ? "not " : ""}${verb} ${inlineCode(cut(pattern, 500))}`;
}

function literalsOf(patterns: RulePattern[], ...operators: string[]): string[] {
  return patterns
    .filter(({ operator }) => operators.includes(operator))
    .map(({ pattern }) => pattern)
    .slice(0, MAX_OF_A_KIND);
}

function wordsIn(patterns: RulePattern[]): string[] {
  return patterns.flatMap(({ pattern }) => pattern.match(/(?<!\\)\b[a-z]{2,20}\b/g) ?? []);
}

function ticketsIn(text: string): string[] {
  return [...new Set(text.match(TICKET_KEY))].slice(0, MAX_OF_A_KIND);
}
