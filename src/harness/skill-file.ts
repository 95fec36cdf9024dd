// People write a skill's front matter loosely, and harnesses read it with parsers that differ.

import { parse } from "yaml";
import { decodeText } from "../config/text-file.ts";

const FRONT_MATTER = /^---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)/s;
const FIELD = /^([\w-]+) *:(.*(?:\n(?![\w-]+ *:).*)*)/gm;

/** A `SKILL.md`'s description, and its text in a form that every harness takes. Its name is that of its folder. */
export function readSkillFile(name: string, bytes: Uint8Array): { description: string; text: string } {
  const text = decodeText(`${name}/SKILL.md`, bytes).replaceAll("\r\n", "\n").trimStart();
  const [whole, frontMatter] = FRONT_MATTER.exec(text) ?? [];
  if (whole === undefined || frontMatter === undefined)
    throw new Error(`${name}/SKILL.md must start with front matter, between two lines of ---.`);

  const fields = new Map(
    Array.from(frontMatter.matchAll(FIELD), ([field, key = "", written = ""]) => [
      key,
      parseField(field, key, written),
    ]),
  );
  const description = fields.get("description");
  if (typeof description !== "string" || description.trim() === "")
    throw new Error(`${name}/SKILL.md needs a description in its front matter, as text.`);

  fields.set("name", name);
  // JSON is YAML too. jcode-harness ends the front matter at any three hyphens.
  const lines = Array.from(
    fields,
    ([key, value]) => `${key}: ${JSON.stringify(value).replace(/-(?=--)/g, "\\u002d")}`,
  );
  return {
    description: description.replace(/\s+/g, " ").trim(),
    text: ["---", ...lines, "---", text.slice(whole.length)].join("\n"),
  };
}

/** What is not YAML, such as `Use when: asked`, is meant as text. */
function parseField(field: string, key: string, written: string): unknown {
  try {
    return parse(field, { logLevel: "error" })[key] ?? null;
  } catch {
    return written.replace(/\s+/g, " ").trim();
  }
}
