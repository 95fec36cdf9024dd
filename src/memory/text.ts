import { createHash } from "node:crypto";
import type { Redact } from "../text/redactor.ts";

export const MAX_TEXT_LENGTH = 2000;

/** What a model would read and an approver would not see. Joiners and direction marks belong to real scripts. */
const INVISIBLE =
  /(?![\t\n\r]|[\u200c-\u200f]|[\ufe0e-\ufe0f])[\p{Cc}\p{Cs}\p{Default_Ignorable_Code_Point}]/u;

/** What is wrong with a memory's text, if anything. */
export function textFault(text: string, redact: Redact): string | undefined {
  if (text.trim() === "") return "is empty";
  if (text.length > MAX_TEXT_LENGTH)
    return `has ${text.length} characters, and the limit is ${MAX_TEXT_LENGTH}`;
  if (redact(text) !== text) return "holds a secret";
  return INVISIBLE.test(text) ? "holds invisible characters" : undefined;
}

/** The same for texts that differ only in their spacing. */
export function digestOf(text: string): string {
  return createHash("sha256").update(text.normalize().trim().replace(/\s+/g, " ")).digest("hex").slice(0, 32);
}
