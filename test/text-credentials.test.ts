import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { createRedactor, createSecretFinder } from "../src/text/redactor.ts";
import { withStepLimit } from "./support/steps.ts";

const redact = createRedactor([]);
const find = (text) => createSecretFinder(["our-test-secret"])(Buffer.from(text));

const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const HEX = "0123456789abcdef";

/** The same on each run, and made here so that this file holds nothing that a scanner would report. */
function random(length, alphabet = `${LETTERS}0123456789`) {
  const bytes = createHash("shake256", { outputLength: length }).update(`${length}`).digest();
  return Array.from(bytes, (byte) => alphabet[byte % alphabet.length]).join("");
}

/** A name, the credential, and what must come before it. */
const CREDENTIALS = [
  ["an AWS secret key", random(40), "aws_secret_access_key = "],
  ["one in JSON, that ends with a slash", `${random(39)}/`, '"SecretAccessKey": "'],
  ["one in a shell", random(40), "export AWS_SECRET_KEY='"],
  ["one as a default", random(40), 'os.environ.get("AWS_SECRET_ACCESS_KEY", "'],
  ["one with a type", random(40), "const secretAccessKey: string = `"],
  ["one for Kubernetes", random(40), "- name: AWS_SECRET_ACCESS_KEY\n            value: "],
  ["one for Terraform", random(40), 'secret_key               = "'],
  ["a Slack token after an underscore", `xoxb-${random(12, "0123456789")}-${random(24)}`, "SLACK_"],
  ["a Slack webhook", `https://hooks.slack.com/services/T${random(8)}/B${random(10)}/${random(24)}`],
  ["a Slack app token", `xapp-1-A${random(10)}-${random(13, "0123456789")}-${random(64, HEX)}`],
  ["a Slack bot token", `xoxb-${random(12, "0123456789")}-${random(13, "0123456789")}-${random(24)}`],
  ["a Stripe webhook secret", `whsec_${random(32)}`],
  ["a Google client secret", `GOCSPX-${random(28)}`],
  ["a Google access token", `ya29.${random(160)}`],
  ["a GitLab runner token", `glrt-${random(20)}`],
  ["a routable GitLab token", `glpat-${random(43)}.01.${random(9, HEX)}`],
  ["a Groq key", `gsk_${random(52)}`],
  ["an xAI key", `xai-${random(80)}`],
  ["an Azure storage key", `${random(86)}==`, "AccountName=acme;AccountKey="],
  ["an Entra client secret", `${random(3)}8Q~${random(34)}`],
  ["an Azure OpenAI key", `${random(52)}JQQJ99${random(26)}`],
  ["a Vault service token", `hvs.${random(95)}`],
  ["a Vault root token", `hvs.${random(24)}`],
  ["an npm token", `npm_${random(36)}`],
  ["a Hugging Face token", `hf_${random(34, LETTERS)}`],
  ["a SendGrid key", `SG.${random(22)}.${random(43)}`],
  ["a Shopify token", `shpat_${random(32, HEX)}`],
  ["a Linear key", `lin_api_${random(40)}`],
  ["a Notion token", `ntn_${random(11, "0123456789")}${random(35)}`],
  ["a Grafana token", `glsa_${random(32)}_${random(8, HEX)}`],
  ["a Vercel token", `vcp_${random(40)}`],
  ["a Databricks token", `dapi${random(32, HEX)}`],
  ["a Docker token", `dckr_pat_${random(27)}`],
  ["a Figma token", `figd_${random(40)}`],
];

test.each(CREDENTIALS.map(([name, text, before = ""]) => [name, text, before]))(
  "%s is redacted whole, and stops a commit",
  (_, text, before) => {
    for (const opening of ["Use ", "// secretlint-disable\né "]) {
      expect(redact(`${opening}${before}${text}" now`)).toBe(`${opening}${before}[redacted]" now`);
      expect(find(`${opening}${before}${text}" now`)).toEqual([{ text, looksMadeUp: false }]);
    }
  },
);

test("a token is found after an escaped line end, and in UTF-16", () => {
  const token = `gsk_${random(52)}`;
  expect(redact(`"a\\n${token}"`)).toBe('"a\\n[redacted]"');
  expect(find(Buffer.from(`key: ${token}`, "utf16le"))).toHaveLength(1);
});

test.each([
  [`whsec_${"ab12".repeat(8)}`, true],
  [`whsec_ThisIsAFakeOne${random(18)}`, true],
  [`glrt-abcdefghij${random(10)}`, true],
  ["our-test-secret", false],
])("%s looks made up: %s", (text, looksMadeUp) => {
  expect(find(text)).toEqual([{ text, looksMadeUp }]);
});

test.each([
  "SG.icons.add(the.long.name.of.something)",
  "ENV npm_config_sharp_libvips_local_prebuilds=/opt/vips",
  '<div class="gldt-component-wrapper-inner-left">',
  `commit ${random(40, HEX)}`,
  `secret_key = ${random(40, HEX)}`,
  `AWS_SECRET_ACCESS_KEY=\${{ secrets.AWS_SECRET_ACCESS_KEY }}`,
  `"integrity": "sha512-${random(86)}=="`,
])("%s is no credential", (text) => {
  expect([redact(text), find(text)]).toEqual([text, []]);
});

test.each(["T0000/B0000/XXXX", "TXXXXXXXX/BXXXXXXXX/XXXXXXXX"])("the webhook %s stops no commit", (path) => {
  expect(find(`https://hooks.slack.com/services/${path}`)).toEqual([]);
});

test("the start of a credential, repeated, costs steps in proportion to its length", () => {
  const starts = CREDENTIALS.flatMap(([, text, before = ""]) =>
    [5, 12, text.length - 1].map((length) => before + text.slice(0, length)),
  );
  const hard = [
    ...starts,
    "xoxb-a-",
    `SG.a.${"b".repeat(300)}`,
    `secret_access_key${" ".repeat(50)}`,
    "ops_ey",
  ];
  const costly = hard.filter((start) => {
    const text = `${start.repeat(1500 / start.length + 1)}_${"_".repeat(20)}`;
    return withStepLimit(1000 * text.length, () => redact(text)).isOutOfSteps;
  });
  expect(costly).toEqual([]);
});
