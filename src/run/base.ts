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
/** "Not on release/1.x", or "Don't do it on release/1.x". */
const REFUSAL_AT_END =
  /\b(?:(?:not|never) on|(?:do not|don['’]t) (?:\w{1,20} ){1,3}on) (?:(?:the )?branch )?\S{1,255}$/i;
/** Only an order counts, which starts a sentence. "Do not backport it" and "we will backport it" are none. */
const BACKPORT =
  /(?:^|[.!?] |@[\w-]{1,39}[,:]? ) {0,3}(?:(?:please|also|(?:can|could|would) you),? ){0,3}backport\b[^\n]{0,60}?\b(?:on|in)?to (?:(?:the )?branch |the )?`?([^\s`,]{1,255}?)`?[.!?,]?(?:\s|$)/im;

/** The name in "fix this on release/1.x" or "backport this to release/1.x". It counts only if there is such a branch. */
export function branchAskedFor(words: string): string | undefined {
  const own = withoutQuotes(words).trimEnd();
  const end = own.slice(-300);
  return BACKPORT.exec(own)?.[1] ?? (REFUSAL_AT_END.test(end) ? undefined : AT_END.exec(end)?.[1]);
}

/** Quoted lines are not the requester's words. For example, a resumed task quotes the harness's question. */
export function withoutQuotes(text: string): string {
  return text.replace(/^ {0,3}>.*/gm, "");
}
