// Rulesets and classic branch protection: how they are shown, and how they are enforced on a push.

import { Hono } from "hono";
import picomatch from "picomatch";
import { authorizeRepo, type Simulation } from "./authorize.ts";
import { orNotFound, paginate } from "./http.ts";
import type { Repository, Ruleset } from "./world.ts";

export function rulesetsFor({ rulesets }: Repository, ref: string): Ruleset[] {
  const branch = /^refs\/heads\/(.+)/.exec(ref)?.[1];
  return rulesets.filter(({ branches, except }) => branch && picomatch(branches, { ignore: except })(branch));
}

export function ruleRoutes(simulation: Simulation): Hono {
  return new Hono()
    .basePath("/repos/:owner/:repo")
    .get("/rules/branches/:branch{.+}", (c) => {
      const { repo } = authorizeRepo(c, simulation, ["metadata", "read"]);
      const rules = rulesetsFor(repo, `refs/heads/${c.req.param("branch")}`)
        .filter(({ isClassic }) => !isClassic)
        .flatMap((ruleset) =>
          ruleset.rules.map((rule) => ({ ...rule, ruleset_id: repo.rulesets.indexOf(ruleset) + 1 })),
        );
      return c.json(paginate(c, rules));
    })
    .get("/rulesets/:id", (c) => {
      const { repo, id } = authorizeRepo(c, simulation, ["metadata", "read"]);
      return c.json({
        id,
        current_user_can_bypass: orNotFound(repo.rulesets[id - 1]).isBypassed ? "always" : "never",
      });
    });
}

/** The rules for a push to `ref`, as the variables that the pre-receive hook reads. Patterns are for `grep -P`. */
export function hookVariables(repo: Repository, ref: string): Record<string, string> {
  const rules = rulesetsFor(repo, ref).flatMap(({ rules, isBypassed }) => (isBypassed ? [] : rules));
  const patternsOf = (type: string) =>
    rules
      .filter((rule) => rule.type === type)
      .map(({ parameters: { operator = "", pattern = "", negate = false } = {} }) => {
        const literal = `\\Q${pattern}\\E`;
        const forms: Record<string, string> = {
          starts_with: `\\A${literal}`,
          ends_with: `${literal}\\Z`,
          contains: literal,
        };
        return `(?${negate ? "!" : "="}[\\s\\S]*?(?:${forms[operator] ?? pattern}))`;
      })
      .join("");
  return {
    RULES: ` ${rules.map(({ type }) => type).join(" ")} `,
    NAME_PATTERN: patternsOf("branch_name_pattern"),
    MESSAGE_PATTERN: patternsOf("commit_message_pattern"),
  };
}
