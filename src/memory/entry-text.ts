import { createHash } from "node:crypto";
import { MAX_ENTRY_LENGTH } from "../config/memory-keys.ts";
import type { Redact } from "../text/redactor.ts";

/**
 * Characters that a model would read but an approver would not see. Joiners, direction marks and the emoji variation
 * selectors are allowed, since ordinary text needs them.
 */
const INVISIBLE =
  /(?![\t\n\r]|[\u200c-\u200f]|[\ufe0e-\ufe0f])[\p{Cc}\p{Cs}\p{Default_Ignorable_Code_Point}]/u;

/** Returns why a text cannot be stored, worded to follow "The text", or `undefined` if it can. */
export function textProblem(text: string, redact: Redact): string | undefined {
  if (text.trim() === "") return "is empty";
  if (text.length > MAX_ENTRY_LENGTH)
    return `has ${text.length} characters, and the limit is ${MAX_ENTRY_LENGTH}`;
  if (redact(text) !== text) return "holds a secret";
  return INVISIBLE.test(text) ? "holds invisible characters" : undefined;
}

/** A hash that ignores differences in whitespace and Unicode normalization. */
export function digestOf(text: string): string {
  return createHash("sha256").update(text.normalize().trim().replace(/\s+/g, " ")).digest("hex").slice(0, 32);
}

/** The name of an entry that was given none. The audit log keeps a key after its text is erased, so this is a hash. */
export function nameOfNote(text: string): string {
  return `notes/${digestOf(text).slice(0, 8)}`;
}
