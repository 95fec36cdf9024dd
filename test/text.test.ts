import { generateKeyPairSync } from "node:crypto";
import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { describe, expect, test } from "vitest";
import { readMentions } from "../src/dispatch/mentions.ts";
import { familiarOfBranch, freshBranch, issueOfBranch } from "../src/git/branch-names.ts";
import { codeBlock, cut, fitMarkdown } from "../src/text/markdown.ts";
import { createRedactor, createSecretFinder } from "../src/text/redactor.ts";

fc.configureGlobal({ seed: 20_261_225, numRuns: 300 });

const markdown = new MarkdownIt();
const textOf = (...pieces) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 200, size: "max" }).map((all) => all.join(""));

describe("mentions", () => {
  const familiars = [{ id: "cody", login: "Cody-Familiar" }, { id: "nova" }];
  const heard = (text) =>
    readMentions(text, familiars)
      .addresses.map(
        ({ familiar, command, asksForFix }) =>
          `${familiar.id} ${command?.verb ?? (asksForFix ? "fix" : "something")}`,
      )
      .join();

  test.each([
    ["@cody fix this", "cody fix"],
    ["Thanks!\r\n\r\n**@CODY-familiar**, please fix: the tests", "cody fix"],
    ["@cody fixed it myself, can you check?", "cody something"],
    ["(cc @cody.)", "cody something"],
    ["> quoted\n\n@cody why?", "cody something"],
    ["<details>\n@cody why?\n</details>", "cody something"],
    ["@cody fix it, and @nova tell me why it broke", "cody fix,nova something"],
    ["@cody cancel please!", "cody cancel"],
    ["Please, @Cody: CANCEL.", "cody cancel"],
    ["> working on it\n\n@cody @nova cancel", "cody cancel,nova cancel"],
    ["@cody cancel the subscription job", "cody something"],
    ["@cody cancel `timer`", "cody something"],
    ["Why did @cody fix it that way?", "cody something"],
    ["Use a <script> tag, @cody?", "cody something"],
    ["@cody memory", "cody memory"],
    ["@cody memory usage doubled, why?", "cody something"],
    ["Hey @Cody, please remember: we use `pnpm`", "cody remember"],
    ["@cody remember when we dropped v1?", "cody something"],
    ["> Comment it\r\n\r\n@cody approve `m-0123456789`, thanks!", "cody approve"],
    ["@cody forget style/ and notes/a", "cody forget"],
    ["@cody forget joke\n\nIt was never a rule.", "cody forget"],
    ["@cody approve m-0123456789 looks right", "cody approve"],
    ["@cody forget about the tests", "cody something"],
    ["> @cody fix this", ""],
    ["> a quote that\nlazily goes on @cody", ""],
    ["- > @cody fix", ""],
    ["`@cody` ``a ` @cody`` <code>@cody</code>", ""],
    ["```\n@cody\n```\n\n    @cody\n\n~~~\r\n@cody", ""],
    ["<!-- @cody fix -->\n\nand <!-- @cody --> this", ""],
    ["me@cody.dev @cody-two @cody_2 @cody/team @codyx @cody.dev", ""],
    ["https://example.com/@cody [@cody](https://example.com)", ""],
  ])("%j says %j", (text, expected) => {
    expect(heard(text)).toBe(expected);
  });

  test.each(["[", "> ", "*a ", "<b>", "`a``"])("are found after a comment's worth of %j", (piece) => {
    expect(heard(`${piece.repeat(65_000 / piece.length)}\n\n@cody fix`)).toBe("cody fix");
  });
});

describe("the redactor", () => {
  const redact = createRedactor(["correct horse", "none"]);
  const pem = generateKeyPairSync("rsa", { modulusLength: 1024 })
    .privateKey.export({ type: "pkcs1", format: "pem" })
    .trim();

  test.each([
    ["a known secret", "correct horse"],
    ["a classic token", `ghp_${"x".repeat(36)}`],
    ["a long installation token", `ghs_123_${"a.b-c_d".repeat(73)}`],
    ["a fine-grained token", `github_pat_${"x_1".repeat(27)}`],
    ["a model's key", `sk-ant-api03-${"x-y_".repeat(20)}`],
    ["a key in colour", `\x1b[31msk-\x1b[0mant-api03-${"x-y_".repeat(20)}`],
    ["a token with an invisible character in it", `ghp_\u200b${"x".repeat(36)}`],
    ["a PGP key", pem.replaceAll(/(RSA )(PRIVATE KEY)/g, "PGP $2 BLOCK")],
    ["a private key", pem],
    ["a private key in JSON", JSON.stringify(pem).slice(1, -1)],
    ["half a private key", pem.slice(0, 330)],
  ])("removes %s, and nothing around it", (_, secret) => {
    expect(redact(`Use ${secret}. Then go on.`)).toBe("Use [redacted]. Then go on.");
  });

  test("removes a URL's password, and leaves the result alone", () => {
    const once = redact("postgres://app:hunter2@db/x");
    expect([once, redact(once)]).toEqual(Array(2).fill("postgres://app:[redacted]@db/x"));
  });

  test("leaves ordinary text alone", () => {
    const text = `none of ${"ab12".repeat(10)}, sk-learn-is-a-long-name-for-a-library, ghp_short or http://host:80/@me, pg://app:\${PASSWORD}@db, http://h:80?to=a@b \x1b[1m👩‍💻`;
    expect(redact(text)).toBe(text);
  });

  test("does not hold a commit for a placeholder", () => {
    const example = `ghp_${"x".repeat(36)} sk-ant-your-api-key-goes-here-xx ${pem.replace(/\n[^-]+/, "\nyour key here\n")}`;
    expect(createSecretFinder([])(Buffer.from(`${example} ${pem}`))).toEqual([
      { text: pem, looksMadeUp: false },
    ]);
    expect(createSecretFinder([])(Buffer.from(example))).toEqual([]);
  });
});

describe("Markdown", () => {
  const messy = textOf("```", "````js", "~~~", "\n", "\n\n", "- ", "> ", "word ", "👩‍👩‍👧", "é");

  test("is cut to its limit, with every character whole and no fence left open", () => {
    fc.assert(
      fc.property(messy, fc.integer({ min: 100, max: 400 }), (text, limit) => {
        const fitted = fitMarkdown(text, limit);
        expect(fitted.length).toBeLessThanOrEqual(limit);
        expect(fitted.replaceAll("👩‍👩‍👧", "")).not.toMatch(/[\ud800-\udfff\u200d]/);
        expect(markdown.render(`${fitted}\n\nfooter`)).toMatch(/<p>footer<\/p>\n$/);
      }),
    );
  });

  test("with a fence longer than the limit is still cut", () => {
    expect(fitMarkdown(`${"`".repeat(70_000)}\nx`, 65_000).length).toBeLessThanOrEqual(65_000);
  });

  test("that fits is not changed", () => {
    expect(fitMarkdown("a\n```\nb\n```", 100)).toBe("a\n```\nb\n```");
    expect([cut("abcd", 4), cut("abcde", 4)]).toEqual(["abcd", "abc…"]);
  });

  test("in a code block stays text", () => {
    fc.assert(
      fc.property(messy, (text) => {
        expect(markdown.parse(codeBlock(`${text}.`), {})).toMatchObject([
          { type: "fence", content: `${text}.\n` },
        ]);
      }),
    );
  });
});

describe("a branch's name", () => {
  test.each([
    ["Can't open Café.txt!", [], "cody/issue-7-cant-open-cafe-txt"],
    ["日本語", [], "cody/issue-7"],
    [
      "one two three four five six seven eight nine ten",
      [],
      "cody/issue-7-one-two-three-four-five-six-seven-eight",
    ],
    ["x", ["cody/issue-7-x", "cody/issue-7-x-2/y"], "cody/issue-7-x-3"],
    ["x", ["cody"], "cody-issue-7-x"],
  ])("for %j beside %j is %s, and tells whose it is", (title, taken, name) => {
    expect(freshBranch("cody", { number: 7, title }, new Set(taken))).toBe(name);
    for (const branch of [name, `feature/${name}`, `fix-${name}`])
      expect([familiarOfBranch(branch, [{ id: "dy" }, { id: "cody" }]).id, issueOfBranch(branch)]).toEqual([
        "cody",
        7,
      ]);
  });
});
