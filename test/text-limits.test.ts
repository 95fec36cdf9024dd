import { describe, expect, test } from "vitest";
import { readMentions } from "../src/dispatch/mentions.ts";
import { stripHidden } from "../src/text/hidden.ts";
import { afterQuotes, fitMarkdown, prose, TOO_COMPLEX } from "../src/text/markdown.ts";
import { sanitize } from "../src/text/sanitize.ts";

const isHeard = (text) => readMentions(text, [{ id: "cody" }]).addresses.length > 0;

/** The least processor time of three tries. */
function costOf(read) {
  const costs = [1, 2, 3].map(() => {
    const before = process.cpuUsage();
    read();
    const { user, system } = process.cpuUsage(before);
    return user + system;
  });
  return Math.min(...costs);
}

describe("65 KB of tables, each a 256-column header over 256 rows of one cell", () => {
  const table = `${"|a".repeat(256)}|\n${"|-".repeat(256)}|\n${"x\n".repeat(256)}\n`;
  const text = `@cody fix <!-- SECRET -->\n\n${table.repeat(42)}`;

  test("is left out, with a notice", () => {
    expect([prose(text), afterQuotes(text), stripHidden(text)]).toEqual(Array(3).fill(TOO_COMPLEX));
    expect(isHeard(text)).toBe(false);
  });

  test("from a harness is published as code, and pings nobody", () => {
    const published = fitMarkdown(text, 65_536, sanitize);
    expect(published).toMatch(/^\*This is shown as typed.*\n\n```\n@\u200bcody fix/);
  });
});

describe("a code fence of 65,000 newlines", () => {
  const text = `\`\`\`\n${"\n".repeat(65_000)}\`\`\``;

  test("is read as it was typed, at about the cost of as many lines with a letter", () => {
    const lettered = `\`\`\`\n${"a\n".repeat(65_000)}\`\`\``;
    expect(stripHidden(text)).toBe(text);
    // Scanning from each line to the end of the blank lines costs hundreds of times as much.
    expect(costOf(() => stripHidden(text))).toBeLessThan(20 * costOf(() => stripHidden(lettered)));
  });
});

test.each([
  [
    "a table of single digits",
    `${"|a".repeat(20)}|\n${"|-".repeat(20)}|\n${`${"|1".repeat(20)}|\n`.repeat(1500)}`,
  ],
  [
    "a table with some short rows",
    `|a|b|c|d|\n|-|-|-|-|\n${"| one | two | three | four |\n| five |\n".repeat(1600)}`,
  ],
  ["a list of single letters", "- a\n".repeat(16_000)],
])("%s is read whole, even at 65 KB", (_, body) => {
  const text = `${body}\n@cody fix`;
  expect(stripHidden(text)).toBe(text);
  expect(isHeard(text)).toBe(true);
});
