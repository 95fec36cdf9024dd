import type { Policy } from "../config/policy.ts";
import { namesIn, readFiles } from "../git/trees.ts";
import { inlineCode } from "../text/markdown.ts";
import { detect, FILES_READ, type Project } from "./detect.ts";

/** The commands that a run really uses, once `auto` has been resolved. */
export type EnvironmentPlan = {
  setup: string[];
  verify: string[];
  /** Patterns for paths that `setup` depends on: the policy's `setup_inputs`, to which a run adds its submodules. */
  inputs: string[];
  /** Whether we know all that `setup` depends on. If so, its result can be reused while those paths are unchanged. */
  hasKnownInputs: boolean;
  isAutoSetup: boolean;
  /** What `auto` chose, in a sentence. */
  choice?: string;
  /** Why `auto` gives no `verify` commands, and how to change that. */
  whyNoVerify?: string;
};

type Settings = Pick<Policy, "setup" | "verify" | "setup_inputs">;

/** `findMissing` says which of some programs the sandbox lacks. */
export async function planEnvironment(
  { setup, verify, setup_inputs: inputs }: Settings,
  project: () => Promise<Project>,
  findMissing: (programs: string[]) => Promise<string[]>,
): Promise<EnvironmentPlan> {
  const written = {
    setup: setup === "auto" ? [] : setup,
    verify: verify === "auto" ? [] : verify,
    inputs,
    hasKnownInputs: inputs.length > 0,
    isAutoSetup: false,
  };
  if (setup !== "auto" && verify !== "auto") return written;
  const without = (why: string) => ({
    ...written,
    ...(verify === "auto" ? { whyNoVerify: why } : { choice: why }),
  });

  const found = detect(await project());
  if (!found)
    return without(
      "`auto` knows no manifest at the top of this repository. Write its commands in `.github/familiars.yml`.",
    );
  const missing = await findMissing(found.programs);
  if (missing.length > 0)
    return without(
      `This is a ${found.name} project, but the sandbox has no ${missing.map(inlineCode).join(" or ")}. The operator can install that on the worker, and list it under \`tools\`.`,
    );

  const chosen = [
    ...(setup === "auto" ? [["setup", found.setup] as const] : []),
    ...(verify === "auto" && found.verify.length > 0 ? [["verify", found.verify] as const] : []),
  ];
  const described = chosen.map(([key, lines]) => `\`${key}\` is ${lines.map(inlineCode).join(", then ")}`);
  const hasNoTests = verify === "auto" && found.verify.length === 0;
  return {
    ...written,
    ...Object.fromEntries(chosen),
    isAutoSetup: setup === "auto",
    hasKnownInputs: written.hasKnownInputs || (setup === "auto" && !found.dependsOnSources),
    choice:
      described.length > 0
        ? `Found a project that uses ${found.name}, so ${described.join("; ")}.`
        : undefined,
    whyNoVerify: hasNoTests
      ? `\`auto\` found no tests in this ${found.name} project. Write \`verify\` in \`.github/familiars.yml\`.`
      : undefined,
  };
}

/** The top folder of `commit`, in the bare repository `source`. */
export async function readProject(source: string, commit: string): Promise<Project> {
  const [names, texts] = await Promise.all([namesIn(source, commit), readFiles(source, commit, FILES_READ)]);
  return { has: (name) => names.includes(name), read: (name) => texts.get(name) ?? "" };
}
