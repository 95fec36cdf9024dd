// Which branches a run's work may be proposed for without a maintainer's release.

import type { Policy } from "../config/policy.ts";
import { requestTextOf } from "./origin.ts";
import type { Request } from "./request.ts";

/** Whether the policy, the request or its issue names a branch. */
export function namesBranch(request: Request, { base }: Pick<Policy, "base">, branch: string): boolean {
  if (branch === base || branch === request.base) return true;
  const words = requestTextOf(request).split(/[\s`'"‘’“”,;:!?*()[\]<>]+/);
  return words.some((word) => word.replace(/^origin\/|\.{1,3}$/g, "") === branch);
}

/** The name at the end of "fix this on release/1.x". It counts only if there is such a branch. */
export function branchAtEnd(words: string): string | undefined {
  const end = words.trimEnd().slice(-300);
  return /\bon\s+(?:(?:the\s+)?branch\s+)?`?([^\s`]+?)`?[.!]?$/i.exec(end)?.[1];
}
