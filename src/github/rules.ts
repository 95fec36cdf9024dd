// Reads the rules that govern pushes to a branch: its rulesets, and classic branch protection.

import { z } from "zod";
import type { RepoClient } from "./app.ts";
import { unlessRefused } from "./errors.ts";
import { graphql } from "./graphql.ts";

const rule = z.object({
  type: z.string(),
  ruleset_id: z.int().optional(),
  parameters: z
    .object({
      operator: z.string(),
      pattern: z.string(),
      negate: z.boolean(),
      do_not_enforce_on_create: z.boolean(),
      restricted_file_paths: z.array(z.string()),
      restricted_file_extensions: z.array(z.string()),
      max_file_path_length: z.number(),
      max_file_size: z.number(),
    })
    .partial()
    .catch({}),
});

/** A rule as GitHub's API has it. One of classic protection has no `ruleset_id`. */
export type BranchRule = z.output<typeof rule>;

const protectedRef = z
  .object({
    refUpdateRule: z
      .object({ requiresSignatures: z.boolean(), requiresLinearHistory: z.boolean() })
      .nullable(),
  })
  .nullable()
  .transform((ref): BranchRule[] =>
    [
      ...(ref?.refUpdateRule?.requiresSignatures ? ["required_signatures"] : []),
      ...(ref?.refUpdateRule?.requiresLinearHistory ? ["required_linear_history"] : []),
    ].map((type) => ({ type, parameters: {} })),
  );

/** The branch need not exist. GitHub refuses the question where a plan or a version has no rulesets. */
export async function readRulesets({ octokit, where }: RepoClient, branch: string): Promise<BranchRule[]> {
  const all = await unlessRefused(
    octokit.paginate(octokit.repos.getBranchRules, { ...where, branch, per_page: 100 }),
  );
  return z.array(rule).parse(all ?? []);
}

/** The rules of a branch, and of the one into which it is to be merged. */
export async function readRules(client: RepoClient, branch: string, base: string) {
  const refs = { ...client.where, branch: `refs/heads/${branch}`, base: `refs/heads/${base}` };
  const shape = z.object({ repository: z.object({ branch: protectedRef, base: protectedRef }) });
  const [ofBranch, ofBase, classic] = await Promise.all([
    readRulesets(client, branch),
    readRulesets(client, base),
    // REST shows classic protection only to an App that has `administration: read`.
    unlessRefused(graphql(client.octokit, "protection", refs, shape)),
  ]);
  return {
    ofBranch: [...ofBranch, ...(classic?.repository.branch ?? [])],
    ofBase: [...ofBase, ...(classic?.repository.base ?? [])],
  };
}

/** Whether an admin has put the App on a ruleset's bypass list. */
export async function mayBypass({ octokit, where }: RepoClient, ruleset_id: number): Promise<boolean> {
  const ruleset = await unlessRefused(octokit.repos.getRepoRuleset({ ...where, ruleset_id }));
  return ["always", "exempt"].includes(ruleset?.data.current_user_can_bypass ?? "");
}
