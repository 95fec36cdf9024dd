import { identityOf, type Signature } from "../../run/inputs.ts";
import { subjectOf } from "../../run/origin.ts";
import type { Request } from "../../run/request.ts";
import { TASKS } from "../../run/task.ts";
import { cut } from "../../text/markdown.ts";
import type { Redact } from "../../text/redactor.ts";
import { sanitizePlain } from "../../text/sanitize.ts";

const MESSAGE_LENGTH = 20_000;
const SUBJECT_LENGTH = 72;

const CREDIT = /^\s*((co-authored|signed-off|reviewed|acked|tested)-by|on-behalf-of)\s*:/i;
const SIGN_OFF = /^\s*signed-off-by/i;
const SKIP_CI = /\[(skip (?:ci|actions)|(?:ci|actions) skip|no ci)\]/gi;
const SKIP_CHECKS = /(?<=^skip)-(?=checks\s*:)/gim;

/** `owner` is the repository's, and `closes` are the issues that the commit may close. */
export type CommitTextOptions = {
  signature: Signature;
  owner: string;
  closes?: number[];
  signsOff: boolean;
  redact: Redact;
};

/** The subject of a commit for which the harness gave none. */
export function commitSubjectOf(request: Request): string {
  const { number, title } = subjectOf(request);
  const line = cut(title.replace(/\p{Cc}/gu, " ").trim(), SUBJECT_LENGTH) || `Issue ${number}`;
  const subject = TASKS[request.task.kind].commitSubject({ actor: request.actor, title: line });
  return sanitizePlain(subject, request.repository.owner);
}

/** A commit's message as it is published. It can speak for nobody else, and cannot turn CI off. */
export function commitText(
  message: string,
  { signature, owner, closes, signsOff, redact }: CommitTextOptions,
): string {
  const { name, email, trailer } = signature;
  const lines = cut(redact(message), MESSAGE_LENGTH).split("\n");
  const isOwn = (line: string) => line.endsWith(` <${email}>`);
  const sanitized = sanitizePlain(lines.filter((line) => line !== trailer).join("\n"), owner, closes).split(
    "\n",
  );
  const kept = withoutSkips(
    sanitized.filter((line) => !CREDIT.test(line) || (isOwn(line) && !SIGN_OFF.test(line))).join("\n"),
  ).trim();

  // A DCO check compares the sign-off with the commit's author, which only the host knows for sure.
  const hasSignOff = signsOff || sanitized.some((line) => SIGN_OFF.test(line) && isOwn(line));
  const trailers = [
    ...(trailer && lines.includes(trailer) ? [trailer] : []),
    ...(hasSignOff ? [`Signed-off-by: ${identityOf({ name, email })}`] : []),
  ];
  if (trailers.length === 0) return kept;
  const endsWithTrailers = /\n(?:\n[\w-]+: .*)+$/.test(kept);
  return `${kept}${endsWithTrailers ? "\n" : "\n\n"}${trailers.join("\n")}`;
}

/** Disarms credits and CI skips in a pull request's title or body, which a squashed commit can take as its message. */
export function withoutDirectives(text: string): string {
  const lines = text
    .split("\n")
    .map((line) => (CREDIT.test(line) ? line.replace(/-(?=(by|of)\s*:)/i, " ") : line));
  return withoutSkips(lines.join("\n"));
}

function withoutSkips(text: string): string {
  return text.replace(SKIP_CI, "($1)").replace(SKIP_CHECKS, " ");
}
