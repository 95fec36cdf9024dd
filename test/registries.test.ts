// The decisions about registries and tokens. `packages.test.ts` has the runs.

import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { parseConfig } from "../src/config/config.ts";
import { exposedSecrets, readTokens, tokenHolders } from "../src/config/secrets.ts";
import { masked } from "../src/gateway/masking.ts";
import { grantRegistries, registryOf, withToken } from "../src/gateway/registries.ts";

const parse = (text) => parseConfig(`familiars: [{ id: cody, harness: codex }]\n${text}\n`, "familiard.yml");

test.each([
  ["/npm/acme", "/npm/acme"],
  ["/npm/acme/@scope%2fname?write=true", "/npm/acme"],
  ["/npm/acme/a..b/c...", "/npm/acme"],
  ["/npm/acme/inner/x", "/npm/acme/inner/"],
  ["/npm/other/../acme/x", "/npm/acme"],
  ["/npm/acme-evil/x", undefined],
  ["/npm/ACME/x", undefined],
  ["/npm/acme/../other", undefined],
  ["/npm/acme/%2e%2E/other", undefined],
  ["/npm/acme/..%2fother", undefined],
  ["/npm/acme/..%252Fother", undefined],
  ["/npm/acme/..%252525252Fother", undefined],
  ["/npm/acme/..%5cother", undefined],
  ["/npm/acme/..;x/other", undefined],
  ["/npm/acme\\..\\other", undefined],
  ["/other?/npm/acme/", undefined],
  [":8443/npm/acme/x", undefined],
  [".evil.example/npm/acme/x", undefined],
])("https://packages.example%s gets the token of %s", (rest, expected) => {
  const registries = ["/npm/acme", "/npm/acme/inner/"].map((path) =>
    withToken({ url: `https://packages.example${path}` }, {}),
  );
  expect(registryOf(new URL(`https://packages.example${rest}`), registries)?.url.pathname).toBe(expected);
  expect(registryOf(new URL(`http://packages.example${rest}`), registries)).toBeUndefined();
});

test.each([
  ["a private repository", undefined, {}, true],
  ["a public repository", undefined, { isPrivate: false }, false],
  ["a public repository that is named", ["Acme/*"], { isPrivate: false }, true],
  ["a repository that is not named", ["acme/lib", "other/*"], {}, false],
  ["a collaborator's run", undefined, { trust: "collaborator" }, true],
  ["an outsider's run", ["acme/*"], { trust: "external" }, false],
  ["a maintainer's run on a fork", ["acme/*"], { isFork: true }, false],
])("whether a registry is for %s", (_, repos, { isPrivate = true, ...run }, isGranted) => {
  const repository = { owner: "acme", name: "app", isPrivate };
  const { granted } = grantRegistries([{ repos }], {
    repository,
    trust: "maintainer",
    isFork: false,
    ...run,
  });
  expect(granted).toHaveLength(Number(isGranted));
});

test("a token is masked wherever a stream is cut", async () => {
  const { secrets, authorization } = withToken(
    { url: "https://a.example", token_env: "T", username: "ci" },
    { T: "the-token" },
  );
  expect(authorization).toBe(`Basic ${btoa("ci:the-token")}`);
  const text = `é the-token ${authorization} ${btoa("the-token")} end`;
  for (const size of [1, 2, 7, 100]) {
    const chunks = Buffer.from(text)
      .toString("latin1")
      .match(new RegExp(`.{1,${size}}`, "g"));
    const bytes = await buffer(
      masked(
        chunks.map((chunk) => Buffer.from(chunk, "latin1")),
        secrets,
      ),
    );
    expect(String(bytes)).toBe("é ********* Basic **************** ************ end");
  }
});

test.each([
  ["url: http://packages.example", "must use https"],
  ["url: 'https://ci:secret@packages.example'", "use token_env"],
  ["url: 'https://packages.example?key=1'", "no query"],
  ["url: packages.example", "expected an https URL"],
  ["url: 'https://packages.example', token_env: npm-secret", "the name of an environment variable"],
  ["url: 'https://packages.example', username: ci", "needs token_env"],
  ["url: 'https://packages.example', repos: [app]", "expected OWNER/NAME"],
])("the registry { %s } is refused with its line", (fields, message) => {
  expect(() => parse(`registries:\n  corp: { ${fields} }`)).toThrow(
    new RegExp(`familiard.yml:3.*${message}`),
  );
});

test("a registry's missing token is named, and a token that a sandbox gets is known for a secret", () => {
  const config = parse(`registries: { corp: { url: "https://a.example", token_env: CORP_TOKEN } }
environments: { py: { env: { NPM_TOKEN: long-enough-value, DB_PASSWORD: postgres, TOKENIZERS: long-enough-value } } }
installations: { acme: { repos: { app: { policy: { env: { MAPS_API_KEY: long-enough-value } } } } } }`);
  expect(readTokens({}, tokenHolders(config)).missing).toEqual([expect.stringMatching(/CORP_TOKEN.*corp/)]);
  expect(exposedSecrets(config).map(({ name }) => name)).toEqual(["NPM_TOKEN", "MAPS_API_KEY"]);
});
