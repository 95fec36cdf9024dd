// Which branches a run's work may be proposed for without a maintainer's release.

import type { Policy } from "../config/policy.ts";
import { requestTextOf } from "./origin.ts";
import type { Request } from "./request.ts";

/** Whether the policy, the request or its issue names a branch. A request that has chosen its base names no other. */
export function namesBranch(request: Request, { base }: Pick<Policy, "base">, branch: string): boolean {
  if (request.base !== undefined) return branch === request.base;
  const words = withoutQuotes(requestTextOf(request)).split(/[\s`'"‘’“”,;:!?*()[\]<>]+/);
  return branch === base || words.some((word) => word.replace(/^origin\/|\.{1,3}$/g, "") === branch);
}

const AT_END = /\bon\s+(?:(?:the\s+)?branch\s+)?`?([^\s`]+?)`?[.!]?$/i;
const BACKPORT =
  /\bbackport\b[^\n]{0,60}?\b(?:on|in)?to +(?:(?:the +)?branch +)?`?([^\s`,]+?)`?[.!,]?(?:\s|$)/i;

/** The name in "fix this on release/1.x" or "backport this to release/1.x". It counts only if there is such a branch. */
export function branchAskedFor(words: string): string | undefined {
  const end = withoutQuotes(words).trimEnd().slice(-300);
  return (BACKPORT.exec(end) ?? AT_END.exec(end))?.[1];
}

/** Quoted lines are not the requester's words. For example, a resumed task quotes the harness's question. */
function withoutQuotes(text: string): string {
  return text.replace(/^ {0,3}>.*/gm, "");
}
