import { describe, expect, test } from "vitest";
import { readMentions } from "../src/dispatch/mentions.ts";
import { stripHidden } from "../src/text/hidden.ts";
import { fitMarkdown, renderMarkdown } from "../src/text/markdown.ts";
import { afterQuotes, prose, TOO_COMPLEX } from "../src/text/prose.ts";
import { sanitize } from "../src/text/sanitize.ts";
import { ORDINARY_SHAPES } from "./support/markdown-shapes.mjs";

const isHeard = (text) => readMentions(text, [{ id: "cody" }]).addresses.length > 0;

describe("65 KB of tables, each a 256-column header over 256 rows of one cell", () => {
  const table = `${"|a".repeat(256)}|\n${"|-".repeat(256)}|\n${"x\n".repeat(256)}\n`;
  const text = `@cody fix <!-- SECRET -->\n\n${table.repeat(42)}`;

  test("is left out, with a notice", () => {
    expect([prose(text), afterQuotes(text), stripHidden(text)]).toEqual(Array(3).fill(TOO_COMPLEX));
    expect(isHeard(text)).toBe(false);
  });

  test("is shown as typed on the dashboard", () => {
    expect(renderMarkdown(text)).toMatch(/^<p><em>This is shown as typed.*\n<pre>@cody fix &lt;!-- SECRET/);
  });

  test("from a harness is published as code, and pings nobody", () => {
    const published = fitMarkdown(text, 65_536, sanitize);
    expect(published).toMatch(/^\*This is shown as typed.*\n\n```\n@\u200bcody fix/);
  });
});

test.each(Object.entries(ORDINARY_SHAPES))("a %s is read whole, even at 65 KB", (_, make) => {
  const text = `${make(65_000)}\n\n@cody fix`;
  expect(stripHidden(text)).toBe(text);
  expect(isHeard(text)).toBe(true);
});

test.each([
  ["blocks", `${"> ".repeat(100)}[a]: b 'SECRET'`],
  ["brackets", `![SECRET ${"[".repeat(120)}${"]".repeat(120)}](a)`],
  ["HTML elements", `${"<div>".repeat(600)}<!-- SECRET -->`],
])("%s that nest too deeply to check hide nothing", (_, text) => {
  expect(stripHidden(text)).toBe(TOO_COMPLEX);
});
