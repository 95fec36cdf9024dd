// What the tests show about a change, in a few lines. The code under test chose their names, so each is shown as code.

import type { Annotation } from "../../github/check-runs.ts";
import { type Evidence, type Lines, lengthOf, NO_EVIDENCE, type TestList } from "../../run/evidence.ts";
import {
  describeExit,
  hasPassed,
  type Outcome,
  type Proof,
  resultsOf,
  whyNotVerified,
} from "../../run/outcome.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import { count, formatNumber } from "../../text/plain.ts";
import { sanitize } from "../../text/sanitize.ts";

export const NAMES_SHOWN = 3;
const NAME_LENGTH = 120;

/** The start of a line that looks like one of ours: one of our labels, after one of our signs, in bold or as a heading. */
const LIKE_OURS =
  /^([ \t>*+-]{0,12}?)(?=(?:\*\*|__|#{1,6} |<(?:b|strong)>|[✅☑🧪❌])[^\p{L}\n]{0,12}(?:(?:not |un)?(?:verified|proven)|verification failed|no tests|no new failures|not known|(?:no )?second opinion)\b)/gimu;

/** A harness could write its own "Proven". Such a line is marked as its claim. */
export function asClaims(text: string): string {
  return text.replace(LIKE_OURS, "$1_The harness says:_ ");
}

/** Warnings first, then the verdict, then the proof. Each is one line of Markdown. */
export function describeEvidence(outcome: Outcome): string[] {
  const { evidence = NO_EVIDENCE, proof, verification } = outcome;
  const isProofShown = proof && verification?.kind === "passed";
  return [
    ...describeWarnings(evidence),
    describeVerdict(outcome),
    describeOldUnloadable(evidence),
    ...(isProofShown
      ? [describeProof(proof, evidence) + describeOwnProof(outcome), describeUntested(evidence)]
      : []),
  ].filter(Boolean);
}

/** The verdict in two or three words. */
function labelOf(outcome: Outcome) {
  const { verification, evidence = NO_EVIDENCE } = outcome;
  if (verification?.kind === "failed") return "Verification failed";
  if (verification?.kind !== "passed") return "Not verified";
  return evidence.failing_on_base.length + evidence.flaky.length > 0 ? "No new failures" : "Verified";
}

/** For a check, whose title is all that a pull request shows of it. */
export function titleOf(outcome: Outcome): string {
  const { evidence = NO_EVIDENCE, proof } = outcome;
  const label = labelOf(outcome);
  const lost = (["removed", "weakened"] as const).flatMap((list) =>
    evidence[list].length > 0 ? `${count(lengthOf(evidence, list), "test")} ${list}` : [],
  );
  const gaps = [
    evidence.uncompared && "Not compared with the base",
    evidence.unchecked.length > 0 && `${count(evidence.unchecked.length, "file")} not checked`,
  ];
  const warnings = [...lost, ...gaps].filter(Boolean);
  if (warnings.length > 0) return [...warnings, label].join(". ");
  return proof?.verdict === "proven" ? `${label}, and proven` : label;
}

function describeWarnings(evidence: Evidence): string[] {
  const { unchecked, uncompared } = evidence;
  const [removed, weakened] = [lengthOf(evidence, "removed"), lengthOf(evidence, "weakened")];
  const warnings = [
    removed > 0 &&
      `**${count(removed, "existing test no longer runs", "existing tests no longer run")}:** ${namesIn(evidence, "removed")}.`,
    weakened > 0 &&
      `**${count(weakened, "existing test was changed so that it passes", "existing tests were changed so that they pass")}:** ${namesIn(evidence, "weakened")}.`,
    uncompared &&
      "**Not compared:** the base's tests could not be run, so a removed or weakened test would not be noticed.",
    unchecked.length > 0 && `**Not checked:** no test that ran is in or for ${listOf(unchecked)}.`,
  ];
  return warnings.flatMap((warning) => (warning ? `⚠️ ${warning}` : []));
}

function describeOldUnloadable({ old_unloadable: number }: Evidence): string {
  if (!number) return "";
  return `As the base has them, ${count(number, "test")} cannot run with this change, so it is not known whether its edits weaken them.`;
}

function describeVerdict(outcome: Outcome): string {
  const { verification, repairs, evidence = NO_EVIDENCE } = outcome;
  const why = describeUnverified(outcome);
  if (why) return `**Not verified.** ${sanitize(why)}`;

  const [onBase, flaky] = [lengthOf(evidence, "failing_on_base"), lengthOf(evidence, "flaky")];
  const label = labelOf(outcome);
  const sign = { "Verification failed": "❌", "No new failures": "☑️", Verified: "✅", "Not verified": "" }[
    label
  ];
  return [
    `${sign} **${label}**${repairs ? ` after ${count(repairs, "round")} of repair` : ""}:`,
    verification?.kind === "failed" ? describeFailure(outcome) : describePasses(outcome),
    onBase > 0 &&
      `${namesIn(evidence, "failing_on_base")} ${onBase === 1 ? "fails" : "fail"} without this change too.`,
    onBase > 0 && "If the tests stop at a failure, the rest did not run.",
    flaky > 0 && `${namesIn(evidence, "flaky")} ${flaky === 1 ? "is" : "are"} flaky.`,
    evidence.not_run.length > 0 && `Not run here: ${listOf(evidence.not_run.map(({ name }) => name))}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** Why a run's work has no verdict from `verify`, if it has none. */
function describeUnverified(outcome: Outcome): string | undefined {
  const { verification, status } = outcome;
  if (verification?.kind === "no commands") return "The policy has no `verify` commands.";
  if (verification) return whyNotVerified(outcome);
  return status === "question"
    ? "The run asked a question before its work was finished."
    : "The run was stopped before `verify`.";
}

function describePasses({ verification, evidence = NO_EVIDENCE }: Outcome): string {
  const {
    tests,
    also_passed: others = [],
    commands = resultsOf(verification).map(({ command }) => command),
  } = evidence;
  const named = tests.passed - commands.length;
  const skipped = tests.skipped > 0 ? ` (${formatNumber(tests.skipped)} skipped)` : "";
  const [subject, rest] =
    named > 0
      ? [`${count(named, "test passes", "tests pass")}${skipped}`, [...commands, ...others]]
      : [`${listOf(commands)} ${commands.length === 1 ? "passes" : "pass"}`, others];
  const passes = `${subject}${rest.length > 0 ? `, and so ${rest.length === 1 ? "does" : "do"} ${listOf(rest)}` : ""}.`;
  if (commands.length === 0) return passes;
  const which = named > 0 ? listOf(commands) : commands.length === 1 ? "That" : "Each";
  return `${passes} ${which} counts as one test, since no test runner is recognised there.`;
}

function describeFailure({ verification, evidence = NO_EVIDENCE }: Outcome): string {
  const failures = resultsOf(verification).filter((result) => !hasPassed(result));
  const commands = failures.map(({ command }) => command);
  if (evidence.broken.some((name) => !commands.includes(name)))
    return `it breaks ${count(lengthOf(evidence, "broken"), "test")}: ${namesIn(evidence, "broken")}.`;

  const exit = failures.length === 1 && failures[0] ? `fails (${describeExit(failures[0])})` : "fail";
  const { commit, failing = [] } = (verification?.kind === "failed" && verification.onBase) || {};
  const there =
    failing.length === 0
      ? "that passes"
      : `${listOf(failing)} ${failing.length === 1 ? "fails" : "fail"} too`;
  return `${listOf(commands)} ${exit}.${commit ? ` Without this change, on ${commit.slice(0, 7)}, ${there}.` : ""}`;
}

function describeProof(proof: Proof, evidence: Evidence): string {
  switch (proof.verdict) {
    case "proven": {
      const names = evidence.fixed.length > 0 ? namesIn(evidence, "fixed") : listOf([proof.failure.command]);
      return `🧪 **Proven:** ${names} ${evidence.fixed.length > 1 ? "fail" : "fails"} without this change.`;
    }
    case "unproven":
      if (proof.isOnlyTests) return "**Not proven:** apart from tests, it changes no code.";
      return "**Not proven:** its tests also pass without the rest of it.";
    case "no_tests":
      return "**No tests:** it adds or changes none.";
    case "unknown": {
      const names = evidence.unloadable.length > 0 ? ` (${namesIn(evidence, "unloadable")})` : "";
      return `**Not known** whether its tests fail without it: ${proof.reason}${names}.`;
    }
  }
}

function describeOwnProof({ ownProof }: Outcome): string {
  if (!ownProof) return "";
  const { verdict, fixed } = ownProof;
  const own = {
    proven: `Without its latest commits alone, ${listOf(fixed)} ${fixed.length === 1 ? "fails" : "fail"}.`,
    unproven: "The tests of its latest commits pass without those too.",
    no_tests: "Its latest commits add or change no tests.",
    unknown: "Whether the tests of its latest commits fail without those is not known.",
  };
  return ` That is for the whole pull request. ${own[verdict]}`;
}

function describeUntested({
  untested,
  hunks: { tried = 0, total = 0, near_only } = {},
}: Pick<Evidence, "untested"> & { hunks?: Partial<Evidence["hunks"]> }): string {
  const places = listOf(untested.map(describeLines), untested.length, "or");
  return [
    untested.length > 0 && `No ${near_only ? "nearby " : ""}test notices if ${places} is undone.`,
    tried < total && `There was time to try undoing ${tried} of its ${count(total, "hunk")} of code.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function describeLines({ file, start_line, end_line }: Lines): string {
  return `${file}:${start_line}${end_line > start_line ? `-${end_line}` : ""}`;
}

/** For the lines of the commit that was checked, the worst first. */
export function annotationsOf({
  declared = [],
  untested,
  hunks,
  ...lists
}: Evidence = NO_EVIDENCE): Annotation[] {
  const messages = {
    broken: "fails with this change.",
    weakened: "was changed so that it passes. As it was before, it fails with this change.",
    removed: "ran before this change, and no longer does.",
  };
  const ofTests = (["broken", "weakened", "removed"] as const).flatMap((list) =>
    declared
      .filter(({ test }) => lists[list].includes(test))
      .map(
        ({ test, file, line }): Annotation => ({
          ...{ path: file, line, message: `${test} ${messages[list]}` },
          level: list === "broken" ? "failure" : "warning",
        }),
      ),
  );
  const message = `No ${hunks?.near_only ? "nearby " : ""}test notices if this is undone.`;
  return [
    ...ofTests,
    ...untested.map(
      ({ file, start_line, end_line }): Annotation => ({
        path: file,
        line: start_line,
        lastLine: end_line,
        level: "notice",
        message,
      }),
    ),
  ];
}

/** A test's own name is at the end of its whole one. */
function namesIn(evidence: Evidence, list: TestList): string {
  const endOf = (name: string) =>
    name.length > NAME_LENGTH ? `…${[...name].slice(1 - NAME_LENGTH).join("")}` : name;
  return listOf(evidence[list].slice(0, NAMES_SHOWN).map(endOf), lengthOf(evidence, list));
}

/** The first few of `total` names. */
function listOf(names: string[], total = names.length, conjunction = "and"): string {
  const shown = names.slice(0, NAMES_SHOWN).map((name) => inlineCode(cut(name, NAME_LENGTH)));
  const all = total > shown.length ? [...shown, `${formatNumber(total - shown.length)} more`] : shown;
  return [all.slice(0, -1).join(", "), all.at(-1)].filter(Boolean).join(` ${conjunction} `);
}
