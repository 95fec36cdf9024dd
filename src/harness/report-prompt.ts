// Tells a harness which fields of `report.json` apply to its task. `report.ts` reads them.

import { MAX_ENTRY_LENGTH } from "../config/memory-keys.ts";
import type { Brief, MemoryPolicy } from "../run/brief.ts";
import { type Assignment, TASKS } from "../run/task.ts";

const SEVERITIES =
  "critical: data is lost, or security is broken. high: wrong in ordinary use. medium: wrong in a rare case, or untested where it matters. low: harder to read or maintain. info: a remark.";

const FINDINGS = `[{"severity": "high", "file": "a/b.js", "line": 7, "title": "…", "body": "…"}], or [] if you have none, with lines as in the checkout. For a small fix add "suggestion", the exact text to replace that line with, or the lines from "start_line" to it. The severities are ${SEVERITIES}`;

const IN_STYLE = "in the style of the repository's recent commit subjects";

export type ReportSituation = {
  assignment: Assignment;
  brief: Brief;
  /** Whether the checkout is that of a pull request. If not, a change becomes a new one. */
  hasPullRequest?: boolean;
  /** Whether a familiar wrote that pull request's description. */
  ownsDescription?: boolean;
};

export function describeReport(situation: ReportSituation, folder: string): string[] {
  const { assignment, brief, hasPullRequest } = situation;
  const { changesFiles, reviews, briefKind } = TASKS[assignment.kind];
  const memory = brief.memory_policy;
  const fields = [
    '- "question": a string, only if you cannot go on without an answer. Your work so far is kept.',
    changesFiles && '- "partial": true, if you leave any of what was asked undone.',
    ...(changesFiles && !hasPullRequest ? FOR_NEW_PULL_REQUEST : []),
    ...(hasPullRequest ? forPullRequest(situation) : []),
    changesFiles &&
      briefKind === "address_review_comment" &&
      '- "replies": [{"comment_id": 1, "body": "…"}], one for each inline comment. context.md has their ids.',
    reviews === "always" && `- "findings": required. ${FINDINGS}`,
    reviews === "if asked" &&
      `- "review": true if, in whatever words, they ask for a review and for no change. Nothing is then committed.\n- "findings": only if they ask for a review. ${FINDINGS}`,
    memory?.write_scopes.length && describeProposals(memory, assignment.kind === "address_review_comment"),
  ];
  return [
    `Before your last message, write one JSON object to ${folder}/report.json, if any of these applies:`,
    fields.filter(Boolean).join("\n"),
    "You have no other way to act on GitHub. If you are asked to label, close, approve, merge or the like, say that you cannot.",
  ];
}

const FOR_NEW_PULL_REQUEST = [
  `- "title": required if you change files. One line for the pull request, ${IN_STYLE}.`,
  '- "closes": required if you change files. The numbers of the issues that merging your work should close, such as [7]: those that you were asked to fix, and have resolved in full. Leave out one that they want kept open.',
];

function forPullRequest({ assignment: { kind, number }, ownsDescription }: ReportSituation) {
  if (!TASKS[kind].changesFiles) return [];
  const orStale = ownsDescription ? ", or your change makes it untrue or incomplete" : "";
  return [
    `- "subject": required if you change files. One line that says what changed, ${IN_STYLE}.`,
    kind !== "fix_checks" &&
      '- "separate": true, only if they want your change in a pull request of its own, and not on this branch.',
    '- "title": a new title for the pull request, only if they ask for one.',
    `- "description": a new description of the whole pull request, without its test results, only if they ask for one${orStale}.`,
    kind === "fix_issue"
      ? `- "closes": [${number}] if the pull request now resolves the issue in full, and they do not want it kept open.`
      : '- "closes": only if they ask that merging it close further issues. Their numbers, such as [9].',
    '- "keep_open": only if they ask that merging it no longer close some issues. Their numbers.',
  ];
}

function describeProposals(
  { write_scopes, repo, installation_id }: MemoryPolicy,
  addressesReview: boolean,
): string {
  const places = write_scopes.map((scope) =>
    scope === "repo"
      ? `repo/${repo}/ for this repository`
      : `tenant/${installation_id}/ for all of its owner's`,
  );
  return [
    `- "proposed": [{"key": "repo/${repo}/short-name", "summary": "…", "files": ["path"]}], to remember something lasting that would help with other tasks, and that the repository does not say.`,
    `A key starts with ${places.join(", or ")}, and goes on in letters, digits, - and /. Use an existing key to correct it.`,
    `A summary has at most ${MAX_ENTRY_LENGTH} characters, and nothing secret or personal.`,
    "`files` are the few that it rests on, if any: once one changes, the note is marked stale.",
    addressesReview
      ? "If the review shows a lasting rule, such as a convention of this project, propose that rule and not this one change."
      : "Most tasks need no proposal.",
  ].join(" ");
}
