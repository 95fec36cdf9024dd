import { readFileSync } from "node:fs";
import { parse } from "yaml";
import { z } from "zod";

export const permissions = z.record(z.string(), z.enum(["read", "write"]));

/** `app.yml`: the permissions and events that the App needs. */
export const MANIFEST = z
  .object({
    name: z.string(),
    description: z.string(),
    public: z.boolean(),
    default_permissions: permissions,
    default_events: z.array(z.string()),
  })
  .parse(parse(readFileSync(new URL("../../app.yml", import.meta.url), "utf8")));

/** Whether `granted` has a permission at `level` or above. */
export function hasPermission(
  granted: Record<string, string | undefined>,
  [permission, level]: [string, string],
): boolean {
  return granted[permission] === "write" || granted[permission] === level;
}

/** The permissions and events without which familiard works too, and what each adds. An App that was registered earlier lacks them. */
export const OPTIONAL: Record<string, string> = {
  "statuses: read": "a familiar sees the commit statuses that fail, as it sees checks",
  push: "a changed schedule takes effect at once, and not within ten minutes",
  status: "a commit status that fails on a familiar's pull request starts a fix",
};
