// Which familiars `familiard eval` compares, and whether they can be compared here.

import { realpath } from "node:fs/promises";
import type { Familiar } from "../config/config.ts";
import type { Policy } from "../config/policy.ts";
import { isWithin } from "../host/folders.ts";
import type { LocalContext } from "./local-context.ts";

type Flags = { familiar?: string[]; harness?: string; model?: string };

/** All of the configuration's, unless flags name or define one. */
export function chooseFamiliars(
  { config, familiar: first }: LocalContext,
  { familiar: ids, harness, model }: Flags,
): Familiar[] {
  const hasFlags = harness !== undefined || model !== undefined;
  if (hasFlags && ids && ids.length > 1)
    throw new Error("--harness and --model are for one familiar. Define several in familiard.yml.");
  if (!ids) return hasFlags ? [first] : config.familiars;
  const chosen = ids.map((id) => {
    const familiar = config.familiars.find((each) => each.id.toLowerCase() === id.toLowerCase());
    if (!familiar) throw new Error(`The configuration has no familiar ${id}.`);
    return familiar;
  });
  return [...new Set(chosen)];
}

export function withReviewer(familiar: Familiar, { config }: LocalContext): Familiar[] {
  return [familiar, ...config.familiars.filter(({ id }) => id === familiar.reviewer)];
}

/** Throws if a familiar lacks its key or its program, or could read one of the folders that have the `answers`. */
export async function checkFamiliars(
  familiars: Familiar[],
  local: LocalContext,
  answers: string[],
): Promise<void> {
  const involved = familiars.flatMap((familiar) => withReviewer(familiar, local));
  const missing = [...new Set(involved.flatMap(local.missingKeys))];
  if (missing.length > 0) throw new Error(missing.join("\n"));

  const harnesses = await Promise.all(involved.map((familiar) => local.findHarness(familiar)));
  for (const mount of [...harnesses, ...Object.values(local.config.environments)].flatMap(
    ({ mounts }) => mounts,
  )) {
    const real = await realpath(mount);
    const seen = familiars.length > 0 && answers.find((folder) => isWithin(folder, real));
    if (seen)
      throw new Error(
        `A harness could read the answers in ${seen}, since ${mount} is mounted in its sandbox. Mount less, or use a clone elsewhere.`,
      );
  }
}

/** What decides how a familiar works. A new label or monthly limit is no reason to pay for its attempts again. */
export function settingsOf(familiar: Familiar, policy: Policy, local: LocalContext): unknown {
  const limits = (["timeout", "requests", "tokens", "cost_per_run"] as const).map(
    (name) => policy[`limits.${name}`],
  );
  const definitions = withReviewer(familiar, local).map(({ id, harness, model, skills }) => [
    id,
    harness,
    model?.id,
    model?.effort,
    model?.contextWindow,
    skills,
  ]);
  return [definitions, limits, policy.instructions, policy.setup, policy.verify];
}
