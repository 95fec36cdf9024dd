import { styleText } from "node:util";
import { z } from "zod";
import type { Call } from "../../simulator/github/simulated-github.ts";

type Style = Parameters<typeof styleText>[0];

const write = z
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

export function heading(text: string): void {
  console.log(`\n${paint("bold", text)}\n`);
}

export function step(label: string, text: string): void {
  const indented = text.replace(/\n(?=.)/g, `\n${" ".repeat(LABEL_WIDTH + 2)}`);
  console.log(`  ${paint("cyan", label.padEnd(LABEL_WIDTH))}${indented}`);
}

export function showDiff(diff: string): void {
  const lines = diff.split("\n").filter((line) => !/^(diff|index|---) /.test(line));
  const colour = (line: string) =>
    paint(line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : "reset", line);
  step(
    "diff",
    lines.map((line) => (line.startsWith("+++ b/") ? line.slice("+++ b/".length) : colour(line))).join("\n"),
  );
}

/** Tells of something that familiard wrote to GitHub. */
export function showWrite({ method, path, body: sent }: Call): void {
  const { body = "", ...fields } = write.safeParse(sent).data ?? {};
  const text = asShown(body);
  if (path.endsWith("/reactions")) step("reaction", "👀");
  else if (path.endsWith("/pulls"))
    step("pull", `${fields.title} (${fields.draft ? "draft, " : ""}from ${fields.head})\n${text}`);
  else if (path.endsWith("/replies")) step("reply", text);
  else if (path.includes("/check-runs")) step("check", fields.conclusion ?? "in progress");
  else if (path.includes("/comments")) step(method === "POST" ? "comment" : "edited to", text);
}

/** Markdown much as a reader on GitHub would see it, less the small print. */
function asShown(markdown: string): string {
  return markdown
    .replace(/<!--.*?-->|<sub>.*?<\/sub>|<\/?(details|summary)>|\*\*|^#+ |^```$/gm, "")
    .replace(/\[(.*?)\]\(.*?\)/g, "$1")
    .replace(/\n+/g, "\n")
    .trim();
}
