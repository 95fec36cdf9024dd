import type { Signature } from "../../run/inputs.ts";
import { cut } from "../../text/markdown.ts";
import type { Redact } from "../../text/redactor.ts";
import { sanitizePlain } from "../../text/sanitize.ts";

const MESSAGE_LENGTH = 20_000;

const CREDIT = /^\s*((co-authored|signed-off|reviewed|acked|tested)-by|on-behalf-of)\s*:/i;
const SKIP_CHECKS = /\[(?=(skip (ci|actions)|(ci|actions) skip|no ci)\])|(?<=^skip)-(?=checks\s*:)/gim;

/** A commit's message as it is published. It can speak for nobody else, and cannot turn CI off. */
export function commitText(
  message: string,
  { email, trailer }: Signature,
  own: number | undefined,
  redact: Redact,
): string {
  const lines = cut(redact(message), MESSAGE_LENGTH).split("\n");
  const withoutTrailer = lines.filter((line) => line !== trailer).join("\n");
  const kept = sanitizePlain(withoutTrailer, own)
    .split("\n")
    .filter((line) => !CREDIT.test(line) || line.replaceAll("\u200b", "").endsWith(` <${email}>`))
    .join("\n")
    .replace(SKIP_CHECKS, "$&\u200b")
    .trim();
  if (!trailer || !lines.includes(trailer)) return kept;
  const endsWithTrailers = /\n(?:\n[\w-]+: .*)+$/.test(kept);
  return `${kept}${endsWithTrailers ? "\n" : "\n\n"}${trailer}`;
}

/** The same for a pull request's title and body, which a squashed commit can take as its message. */
export function withoutDirectives(text: string): string {
  const lines = text.split("\n").map((line) => (CREDIT.test(line) ? line.replace("-", "-\u200b") : line));
  return lines.join("\n").replace(SKIP_CHECKS, "$&\u200b");
}
