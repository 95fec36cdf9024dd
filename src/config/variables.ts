// The environment variables that a repository may set in its sandbox.

import { z } from "zod";

const NAME = /^[a-z_]\w*$/i;

/** familiard sets these itself: the sandbox's user and paths, its proxy and certificates, git's identity, and the model. */
const RESERVED = new RegExp(
  `^(${[
    "HOME|USER|PATH|ENTRY_PATH|BASH_ENV|TOOLS|OWN_NODE",
    "(HTTPS?|NO|ALL)_PROXY|(https?|no|all)_proxy",
    "YARN_HTTPS?_PROXY|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|(CURL|REQUESTS)_CA_BUNDLE|PIP_CERT|(GIT_SSL|CARGO_HTTP)_CAINFO",
    "GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)|GIT_CONFIG_SYSTEM",
    "(OPENAI|ANTHROPIC)_(BASE_URL|API_KEY)",
  ].join("|")})$`,
);

export function maySetVariable(name: string): boolean {
  return NAME.test(name) && !RESERVED.test(name);
}

const value = z.union([
  z
    .string()
    .max(10_000)
    .regex(/^[^\0]*$/, "must not hold a NUL"),
  z.number(),
  z.boolean(),
]);

export const repositoryVariables = z
  .record(z.string(), value.transform(String))
  .superRefine((variables, context) => {
    const names = Object.keys(variables);
    if (names.length > 100) context.addIssue({ code: "custom", message: "may have at most 100 variables" });
    for (const name of names.filter((each) => !maySetVariable(each))) {
      const hint = name === "PATH" ? ". To extend it, put export PATH=… in setup" : "";
      const message = NAME.test(name)
        ? `familiard sets this variable itself${hint}`
        : "expected letters, digits and _";
      context.addIssue({ code: "custom", path: [name], message });
    }
  });
