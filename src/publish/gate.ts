import type { Policy } from "../config/policy.ts";
import { isTestPath } from "../evidence/file-kinds.ts";
import { INSPECTION_LIMITS, type Inspection } from "../git/inspection.ts";
import { mayPublishCode, type Trust } from "../run/access.ts";
import type { Source, Target } from "../run/inputs.ts";
import { isPublishable, type Outcome, wasVerifyCutShort, whyNotVerified } from "../run/outcome.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import { count } from "../text/plain.ts";
import { sanitize } from "../text/sanitize.ts";
import { leadsOut, protectedBy, resolve } from "./protected-paths.ts";

/** All that the gate decides by. */
export type Facts = {
  outcome: Outcome;
  trust: Trust;
  target: Target;
  policy: Policy;
  sources: Source[];
  defaultBranch: string;
  descendsFromStart: boolean;
  changesFiles: boolean;
  inspection: Inspection;
  /** Whether the harness chose the target's base, and neither the policy, the request nor its issue names that branch. */
  isBaseUnasked?: boolean;
  /** Whether a maintainer has approved it after an earlier hold. */
  isReleased: boolean;
};

/**
 * - `push`: the work may go to GitHub.
 * - `drop`: it changes nothing, and is forgotten.
 * - `keep`: it is shown, but never pushed. Without a `reason`, the way the run ended is the reason.
 * - `hold`: it waits for a maintainer's release. `paths` are those that they should look at.
 */
export type Decision =
  | { kind: "push" }
  | { kind: "drop" }
  | { kind: "keep"; reason?: string }
  | { kind: "hold"; reasons: string[]; paths: string[] };

const MB = 1024 * 1024;
const LARGE = { commits: 100, files: 1000, bytes: 10 * MB };
const NAMED = 20;
const MAX_PATHS = 200;
const DOCUMENTATION = /(^|\/)(docs?|examples?)\/|\.(mdx?|rst|adoc|example|sample)$/i;

/** Decides whether a run's commits may be pushed. */
export function gate(facts: Facts): Decision {
  const { outcome, target, changesFiles, isReleased } = facts;
  if (!changesFiles && target.kind !== "pull_request") return { kind: "drop" };
  if (!isPublishable(outcome)) return { kind: "keep" };

  const reason = obstacleOf(facts);
  if (reason) return { kind: "keep", reason };
  const paths = pathsOfConcern(facts);
  const reasons = concernsOf(facts, paths);
  if (reasons.length === 0 || isReleased) return { kind: "push" };
  return {
    kind: "hold",
    reasons,
    paths: [...new Set(Object.values(paths).flat())].slice(0, MAX_PATHS),
  };
}

/** A reason never to push the work, which no release overrides. */
function obstacleOf({
  outcome,
  trust,
  target,
  defaultBranch,
  descendsFromStart,
  inspection,
}: Facts): string | undefined {
  const secrets = pathsWithRealSecrets(inspection);
  if (secrets.length > 0)
    return `It adds what looks like a secret, in ${list(secrets)}. Such a change is never published.`;
  if (outcome.withheld) return outcome.withheld;
  if (!mayPublishCode(trust)) return "Code is published only when someone with write access asks for it.";
  if (target.kind === "patch") return target.reason;
  if (target.branch === defaultBranch)
    return "The pull request's branch is the default branch, to which a familiar never pushes.";
  if (!descendsFromStart)
    return "The work does not build on the commit that the run started from, and a familiar never force-pushes.";
  if (!inspection.isExamined)
    return `It is too large to be examined: the limit is ${count(INSPECTION_LIMITS.commits, "commit")} and ${INSPECTION_LIMITS.bytes / MB} MB.`;
  return undefined;
}

/** A dummy is a made-up credential in a test or a page of documentation. Anywhere else it is more likely to be in use. */
export function pathsWithRealSecrets({ secrets }: Inspection): string[] {
  const isDummy = ({ path, looksMadeUp }: (typeof secrets)[number]) =>
    looksMadeUp && (isTestPath(path) || DOCUMENTATION.test(path));
  return secrets.filter((secret) => !isDummy(secret)).map(({ path }) => path);
}

export function describeConflicts(paths: string[]): string {
  return `The harness left conflicts unresolved in ${list(paths)}: there are new conflict markers.`;
}

type PathsOfConcern = Record<"touched" | "submodules" | "escaping" | "dummies" | "conflicts", string[]>;

function pathsOfConcern({
  policy,
  inspection: { paths, links, newLinks, submodules, secrets, conflicts },
}: Facts): PathsOfConcern {
  const isProtected = protectedBy(policy.protected_paths, links);
  const leadingIn = newLinks.filter((link) => isProtected(resolve(link)));
  return {
    touched: [...paths.filter(isProtected), ...leadingIn.map(({ path }) => path)],
    submodules,
    escaping: newLinks.filter(leadsOut).map(({ path }) => path),
    dummies: secrets.map(({ path }) => path),
    conflicts,
  };
}

/** The reasons for a maintainer to look at the work before it is pushed. */
function concernsOf(
  { outcome, policy, sources, inspection, target, isBaseUnasked = false }: Facts,
  { touched, submodules, escaping, dummies, conflicts }: PathsOfConcern,
): string[] {
  const { commits, bytes, paths } = inspection;
  const isLarge = commits > LARGE.commits || paths.length > LARGE.files || bytes > LARGE.bytes;
  const outsiders = sources.filter(
    ({ trust, isVouched }) => policy.hold_untrusted && trust === "external" && !isVouched,
  );

  return [
    conflicts.length > 0 && describeConflicts(conflicts),
    dummies.length > 0 &&
      `It adds what looks like a made-up secret, in ${list(dummies)}. Check that it is not a real one.`,
    outcome.status === "failed" && "The run was stopped before it had finished.",
    wasVerifyCutShort(outcome) && `It is not verified. ${sanitize(whyNotVerified(outcome) ?? "")}`,
    isBaseUnasked &&
      `It was built on the branch ${list([target.baseBranch])}, which nobody asked for. Its pull request would be for that branch.`,
    submodules.length > 0 && `It changes which commit a submodule points to: ${list(submodules)}.`,
    touched.length > 0 && `It touches protected paths: ${list(touched)}.`,
    escaping.length > 0 && `It adds links that lead out of the repository: ${list(escaping)}.`,
    isLarge &&
      `It is large: ${count(commits, "commit")}, ${count(paths.length, "file")} and ${Math.ceil(bytes / MB)} MB.`,
    outsiders.length > 0 &&
      `The run read text by people outside the project: ${list(outsiders.map(({ author }) => author))}. A push would start your CI.`,
  ].filter((concern) => concern !== false);
}

export function list(names: string[]): string {
  const unique = [...new Set(names)];
  const rest = unique.length > NAMED ? ` and ${unique.length - NAMED} more` : "";
  return (
    unique
      .slice(0, NAMED)
      .map((name) => inlineCode(cut(name, 200)))
      .join(", ") + rest
  );
}
