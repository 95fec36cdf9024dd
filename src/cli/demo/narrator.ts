import { styleText } from "node:util";
import { z } from "zod";
import type { Call } from "../../simulator/github/simulated-github.ts";

type Style = Parameters<typeof styleText>[0];

const writeFields = z
  .object({
    body: z.string(),
    title: z.string(),
    head: z.string(),
    name: z.string(),
    draft: z.boolean(),
    status: z.string(),
    conclusion: z.string(),
  })
  .partial();

const LABEL_WIDTH = 12;

function paint(style: Style, text: string): string {
  return process.stdout.isTTY && process.stdout.hasColors() ? styleText(style, text) : text;
}

export function printHeading(text: string): void {
  console.log(`\n${paint("bold", text)}\n`);
}

export function printStep(label: string, text: string): void {
  const indented = text.replace(/\n(?=.)/g, `\n${" ".repeat(LABEL_WIDTH + 2)}`);
  console.log(`  ${paint("cyan", label.padEnd(LABEL_WIDTH))}${indented}`);
}

export function showDiff(diff: string): void {
  const lines = diff.split("\n").filter((line) => !/^(diff|index|---) /.test(line));
  const colour = (line: string) =>
    paint(line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : "reset", line);
  printStep(
    "diff",
    lines.map((line) => (line.startsWith("+++ b/") ? line.slice("+++ b/".length) : colour(line))).join("\n"),
  );
}

/** Prints something that familiard wrote to GitHub. */
export function showWrite({ method, path, body: sent }: Call): void {
  const { body = "", ...fields } = writeFields.safeParse(sent).data ?? {};
  const text = toPlainText(body);
  if (path.endsWith("/reactions")) printStep("reaction", "👀");
  else if (path.endsWith("/pulls"))
    printStep("pull", `${fields.title} (${fields.draft ? "draft, " : ""}from ${fields.head})\n${text}`);
  else if (/\/pulls\/\d+$/.test(path)) printStep("pull", "Its description now has the latest results.");
  else if (path.endsWith("/replies")) printStep("reply", text);
  else if (path.includes("/check-runs")) printStep("check", fields.conclusion ?? "in progress");
  else if (path.includes("/comments")) printStep(method === "POST" ? "comment" : "edited to", text);
}

/** Reduces Markdown to roughly what a reader sees on GitHub, without the footer and what is folded. */
function toPlainText(markdown: string): string {
  return markdown
    .replace(/<!--.*?-->|<sub>.*?<\/sub>|<details>[\s\S]*?<\/details>|\*\*|^#+ |^```$/gm, "")
    .replace(/\[(.*?)\]\(.*?\)/g, "$1")
    .replace(/\n+/g, "\n")
    .trim();
}
