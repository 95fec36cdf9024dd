// What a harness is told when it has something to fix: a failed `setup`, a failed `verify`, lost tests, a reviewer's findings,
// or another familiar's attempt.

import { type Evidence, lengthOf, NO_EVIDENCE, type TestList } from "../run/evidence.ts";
import { type CommandResult, describeExit, type Finding, hasPassed, type Outcome } from "../run/outcome.ts";
import { codeBlock, cut, inlineCode } from "../text/markdown.ts";
import { describeCommand } from "./commands.ts";

const FINDING_LENGTH = 4000;
const TESTS_NAMED = 50;

/** `setup.md`, for a harness that starts although `setup` has failed. */
export function setupReport(result: CommandResult): string {
  const opening =
    "`setup` fails on this commit, so dependencies may be missing. If the cause is in the repository, fix it.";
  return [opening, `${describeCommand(result)}:`, codeBlock(result.output)].join("\n\n");
}

/** `verify.md`, for a round of repair. */
export function repairRequest(outcome: Outcome): string {
  const { leftOut = [], text } = outcome;
  return [
    "You have worked on this already, and that work is committed in the checkout. But these checks fail on a fresh checkout of it. Find the cause and fix it, without weakening the checks.",
    ...describeFailures(outcome, "your"),
    ...(leftOut.length > 0
      ? [
          `Your changes to these files are not in the commit, so the checks did not see them: ${leftOut.map(inlineCode).join(", ")}.`,
        ]
      : []),
    remindOfLastMessage(text),
  ].join("\n\n");
}

/** `escalation.md`, for a familiar that takes over from the one called `name`. */
export function escalationReport(name: string, outcome: Outcome): string {
  const ending =
    "cause" in outcome
      ? `It did not finish. ${outcome.cause}`
      : outcome.hasWork
        ? "Its work failed the checks, also after it was shown that."
        : "It changed nothing.";
  return [
    `${name} tried this task before you. None of its work is in the checkout. ${ending}`,
    ...describeFailures(outcome, "its"),
    ...(outcome.text.trim()
      ? ["Its last message, which may be wrong:", codeBlock(cut(outcome.text, FINDING_LENGTH))]
      : []),
  ].join("\n\n");
}

function describeFailures(
  { verification, evidence = NO_EVIDENCE }: Outcome,
  whose: "your" | "its",
): string[] {
  const { results = [] } = verification?.kind === "failed" ? verification : {};
  const hasNamedTests = evidence.broken.some((name) => results.every(({ command }) => command !== name));
  const failures = results
    .filter((result) => !hasPassed(result))
    .map(
      (result) =>
        `${inlineCode(result.command)}${result.job ? `, in the CI job ${inlineCode(result.job)}` : ""}, ${describeExit(result)}:\n\n${codeBlock(result.output)}`,
    );
  const work = whose === "your" ? "Your work" : "Its work";
  return [
    ...(hasNamedTests ? listed(`${work} breaks these tests:`, evidence, "broken") : []),
    ...listed(`These fail without ${whose} work too, so leave them alone:`, evidence, "failing_on_base"),
    ...listed("These fail only now and then, so leave them alone:", evidence, "flaky"),
    ...failures,
  ];
}

/** `verify.md`, for work that has removed or weakened tests. */
export function restoreRequest({ evidence = NO_EVIDENCE, text }: Outcome): string {
  return [
    "You have worked on this already, and that work is committed in the checkout. But it takes tests away, and its reviewers will be told so first.",
    ...listed(
      "These tests ran before, and no longer do. They were deleted, skipped or deselected:",
      evidence,
      "removed",
    ),
    ...listed("These tests were edited, and fail with your code as they were before:", evidence, "weakened"),
    "Restore each, and make your code pass it. Where the task itself calls for the change to a test, keep that, and say why in your last message.",
    remindOfLastMessage(text),
  ].join("\n\n");
}

function listed(opening: string, evidence: Evidence, list: TestList): string[] {
  const rest = lengthOf(evidence, list) - TESTS_NAMED;
  const lines = [...evidence[list].slice(0, TESTS_NAMED), ...(rest > 0 ? [`and ${rest} more`] : [])];
  return lines.length > 0 ? [opening, codeBlock(lines.join("\n"))] : [];
}

/** `verify.md`, for the round of repair after a second opinion. */
export function findingsRequest(findings: Finding[], lastMessage: string): string {
  return [
    "You have worked on this already, and that work is committed in the checkout. A reviewer found these faults in it. Fix those that are real, and leave the others.",
    ...findings.map(({ severity, file, line, title, body }) =>
      codeBlock(cut(`${severity}: ${file}${line ? `:${line}` : ""}: ${title}\n\n${body}`, FINDING_LENGTH)),
    ),
    remindOfLastMessage(lastMessage),
  ].join("\n\n");
}

function remindOfLastMessage(text: string): string {
  return `Your last message replaces the earlier one, so it must cover the whole change. That was:\n\n${codeBlock(text)}`;
}
