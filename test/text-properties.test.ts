import fc from "fast-check";
import { Parser } from "htmlparser2";
import MarkdownIt from "markdown-it";
import { describe, expect, test } from "vitest";
import { commitText, withoutDirectives } from "../src/publish/render/commit.ts";
import { compose } from "../src/publish/render/compose.ts";
import { stripHidden } from "../src/text/hidden.ts";
import { createRedactor } from "../src/text/redactor.ts";
import { sanitize } from "../src/text/sanitize.ts";

fc.configureGlobal({ seed: 5, numRuns: 1000 });

const soupOf = (...pieces) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 14, size: "max" }).map((all) => all.join(""));
const STRUCTURE = [
  "\n",
  "\n\n",
  " ",
  "    ",
  "`",
  "``",
  "```",
  "\n```\n",
  "> ",
  "- ",
  "*",
  "\\",
  "[",
  "](u)",
  "|",
  "word",
];

/** What a reader sees outside code, and the elements that are made. */
function render(text) {
  const html = new MarkdownIt({ html: true }).render(text);
  const seen = { html, prose: "", all: "", tags: new Set(), comments: 0 };
  let depth = 0;
  new Parser({
    onopentag(tag) {
      seen.tags.add(tag);
      seen.prose += " ";
      depth += Number(tag === "code");
    },
    onclosetag(tag) {
      seen.prose += " ";
      depth -= Number(tag === "code");
    },
    oncomment() {
      seen.comments += 1;
    },
    ontext(content) {
      seen.all += content;
      if (depth === 0) seen.prose += content;
    },
  }).end(html);
  return seen;
}

describe("text on its way in", () => {
  test.each([
    ["a comment", "Fix it.<!-- SECRET -->", "Fix it."],
    ["a comment of several paragraphs", "Fix it.\n\n<div><!--\n\nSECRET\n\n--></div>", "Fix it."],
    ["a link definition", "Fix it.\n\n[//]: # (SECRET)", "Fix it."],
    ["a definition in a quote", "> Fix it.\n>\n> [a]: b 'SECRET'", "> Fix it."],
    ["a definition with any address", "Fix it.\n\n[a]: data:x 'SECRET'", "Fix it."],
    [
      "a footnote that nothing refers to",
      "Fix[^a] it.\n\n[^a]: Now.\n\n[^b]: A SECRET\n\n    SECRET",
      "Fix[^a] it.\n\n[^a]: Now.",
    ],
    [
      "no retraction or path beside them",
      "~~Drop it~~ See [this](docs/a.md).<!-- SECRET -->",
      "~~Drop it~~ See [this](docs/a.md).",
    ],
    ["no list's shape", "3. One<!-- SECRET -->\n   - Inner\n4. Two", "3. One\n\n   - Inner\n4. Two"],
    ["a link's title", '[docs](https://example.com "SECRET")', "[docs](https://example.com)"],
    ["an image's text", "![SECRET](https://example.com/a.png)", "![](https://example.com/a.png)"],
    ["an attribute", '<b title="SECRET">Fix</b> `a <!-- b -->`', "Fix `a <!-- b -->`"],
    ["a fence's label", "```js SECRET\nlet a;\n```", "```js\nlet a;\n```"],
    ["tag characters", "Fix\u{e0053}\u{e0045} `it\u{e0043}`\u200b\u202e.", "Fix `it`."],
    ["backticks that are no code", "<div>\n`<!-- SECRET -->`\n</div>", "``"],
  ])("loses %s", (_, text, shown) => expect(stripHidden(text)).toBe(shown));

  test("is otherwise left as it was typed", () => {
    const text =
      "# Bug\r\n\r\n1. **Run** `a <b>` 👩‍💻\r\n2. See [this](https://example.com/x_y)\r\n\r\n```html\r\n<!-- kept -->\r\n[a]: b\r\n```\r\n\r\n| a | b |\r\n|---|---|\r\n| 1 | 2 |\r\n";
    expect(stripHidden(text)).toBe(text);
  });

  test("has a word only if a reader would see it", () => {
    const hiding = [
      "<!--",
      "-->",
      "<div>",
      '<a title="',
      '">',
      "\n\n[x]: u '",
      "'\n",
      "![",
      "](u)",
      "<?",
      "?>",
    ];
    fc.assert(
      fc.property(soupOf(...STRUCTURE, ...hiding), soupOf(...STRUCTURE, ...hiding), (before, after) => {
        const text = `${before} ORDERS ${after}`;
        if (!render(text).all.includes("ORDERS")) expect(stripHidden(text)).not.toContain("ORDERS");
      }),
    );
  });
});

describe("text on its way out", () => {
  const ACTIVE = [
    "@dana",
    "@acme/all",
    "&#64;dana",
    "fixes #1",
    "Closes: a/b#1",
    "![a](http://x/i)",
    "<img src=x>",
    "<!--",
    "-->",
    "<details>",
    "\n<details><summary>",
    "</summary>",
    "\n<details>\n",
    "</details>",
    "<b>",
    "</b>",
    "<",
    "!",
  ];

  test("cannot ping, close, embed or forge, wherever it is cut", () => {
    fc.assert(
      fc.property(soupOf(...STRUCTURE, ...ACTIVE), fc.nat(60), (text, room) => {
        const body = compose({
          before: ["x".repeat(64_330)],
          text: `${"y".repeat(900 + room)}\n\n${text}`,
          after: ["Ours."],
        });
        const { prose, tags, comments, html } = render(body);
        expect(prose).not.toMatch(/(?<![a-z\d])@[a-z]|\b(fixes|closes):? (a\/b)?#1/i);
        expect([tags.has("img"), comments]).toEqual([false, 0]);
        expect(html.split("<details>").length).toBe(html.split("</details>").length);
        expect(prose.trimEnd()).toMatch(/Ours\.$/);
      }),
      { numRuns: 200 },
    );
  });

  test("gains nothing from the tags that it keeps", () => {
    const soup = soupOf(...STRUCTURE, ...ACTIVE);
    fc.assert(
      fc.property(soup, soup, soup, (before, summary, inside) => {
        const text = `${before}\n<details><summary>${summary}</summary>\n${inside}\n</details>`;
        const { prose, tags, comments, html } = render(compose({ text, after: ["Ours."] }));
        expect(prose).not.toMatch(/(?<![a-z\d])@[a-z]|\b(fixes|closes):? (a\/b)?#1/i);
        expect([tags.has("img"), comments]).toEqual([false, 0]);
        expect(html.split("<details>").length).toBe(html.split("</details>").length);
      }),
    );
  });

  test.each([
    [
      "<details>\r\n<summary><b>Test</b> `plan`</summary>\r\n- [x] Ran it\r\n</details>",
      "<details><summary>Test plan</summary>\n\n- [x] Ran it\n\n</details>",
    ],
    ["<DETAILS open>Logs</DETAILS> More", "<details open>\n\nLogs\n\n</details>\n\n More"],
    ["Press <kbd>Ctrl</kbd>, x<sup>2</sup>", "Press <kbd>Ctrl</kbd>, x<sup>2</sup>"],
    ["```html\n<details>\n</details>\n```", "```html\n<details>\n</details>\n```"],
    ["<details>\nNever closed <sub>", "&lt;details>\nNever closed &lt;sub>"],
    ["</details>\n<details ontoggle=x></details>", "&lt;/details>\n&lt;details ontoggle=x>&lt;/details>"],
    ["<sub>Cody · approved</sub>", "&lt;sub>Cody · approved&lt;/sub>"],
    ["It <b>fixes</b> <i>#1</i>", "It <b>addresses</b> <i>#1</i>"],
  ])("keeps only the harmless tags of %j", (text, published) => expect(sanitize(text)).toBe(published));

  test("keeps its code, its addresses and its own issue", () => {
    const text =
      "Fixes #7, see `@Override` and `Vec<T>`; write to a@example.com, or <https://example.com>.\n\n```tsx\n@Input() x = <b>![]</b>;\n```";
    expect(sanitize(text, [7])).toBe(text);
    for (const ordinary of ["The earlier fix (#12) was wrong", "fix(#12): crash", "```js\n// fixes #2\n```"])
      expect(sanitize(ordinary)).toBe(ordinary);
    expect(sanitize("This **fixes** [#8](https://github.com/a/b/issues/8).", [7])).toContain("**addresses**");
  });

  const signature = {
    name: "Cody",
    email: "1+app[bot]@users.noreply.github.com",
    trailer: "Co-authored-by: alice <1+alice@x>",
  };
  const signOff = `Signed-off-by: Cody <${signature.email}>`;
  test.each([
    [
      `Fix #2 [skip ci] for @dana\n\nSigned-off-by: Linus <l@x>\n${signature.trailer}\n`,
      `Address #2 (skip ci) for dana\n\n${signature.trailer}`,
    ],
    [`pin @types/node and left-pad@1.3\n\n${signOff}`, `pin @types/node and left-pad@1.3\n\n${signOff}`],
    [
      "Ask @Acme/core, @@dana and (@bob). Mail a.b@example.com",
      "Ask Acme/core, dana and (bob). Mail a.b@example.com",
    ],
    ["@fixes #2\n\nskip-checks: true", "addresses #2\n\nskip checks: true"],
    [`Fix\n\nSigned-off-by: Someone Else <${signature.email}>`, `Fix\n\n${signOff}`],
  ])("in the commit message %j speaks for nobody else, and does not turn CI off", (message, published) => {
    expect(commitText(message, { signature, owner: "acme", closes: [1], redact: String })).toBe(published);
  });

  test("in a description gives a squashed commit no directive", () => {
    expect(withoutDirectives("[skip ci]\nSigned-off-by: L")).toBe("(skip ci)\nSigned-off by: L");
  });
});

describe("the redactor", () => {
  const redact = createRedactor(["our-own-secret"]);
  const hex = fc.stringMatching(/^[0-9a-f]{7,128}$/, { size: "max" });

  test("leaves no part of a token, whatever is around it", () => {
    const token = fc.oneof(
      fc.stringMatching(/^ghs_[0-9]{3}_[A-Za-z0-9]{30}\.[\w-]{200,400}\.[A-Za-z0-9]{80}$/),
      fc.stringMatching(/^(ghp_|github_pat_|sk-ant-|npm_)[A-Za-z0-9]{36}$/),
      fc.constant("our-own-secret"),
    );
    const around = soupOf(" ", "\n", '"', "=", "`", "é", ": ", "\\n", "%20");
    fc.assert(
      fc.property(
        around,
        token,
        around,
        (before, secret, after) => redact(before + secret + after) === `${before}[redacted]${after}`,
      ),
      { numRuns: 300 },
    );
  });

  test("leaves hashes and ids alone", () => {
    fc.assert(
      fc.property(
        hex,
        fc.uuid(),
        (hash, id) => redact(`sha256:${hash} ${id} task-${hash}`) === `sha256:${hash} ${id} task-${hash}`,
      ),
    );
  });
});
