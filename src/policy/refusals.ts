import { ALLOW_LEVELS } from "../config/policy.ts";
import type { Merged } from "../config/policy-rules.ts";
import type { Access } from "../store/run.ts";
import { inlineCode } from "../text/markdown.ts";

/** Why the policy keeps someone from starting a run, if it does. `name` is the familiar's. */
export function refusalOf(
  { policy, origins }: Merged,
  { needsAllow }: Access,
  name: string,
): string | undefined {
  if (ALLOW_LEVELS.indexOf(policy.allow) < ALLOW_LEVELS.indexOf(needsAllow)) {
    return `${name} takes requests only from people with ${policy.allow} access to this repository. Ask a maintainer to make this one.`;
  }
  if (policy.enabled) return undefined;
  return `${name} is switched off here: \`enabled\` is false in ${inlineCode(origins.get("enabled")?.setBy.join() ?? "")}.`;
}
