// People write a skill's front matter loosely, and each harness parses it differently. So it is read leniently here,
// and rewritten in a strict form.

import { parse } from "yaml";
import { decodeText } from "../config/text-file.ts";

const FRONT_MATTER = /^---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)/s;
const FIELD = /^([\w-]+) *:(.*(?:\n(?![\w-]+ *:).*)*)/gm;

/** Returns a `SKILL.md`'s description, and its normalized text. The skill's name is always that of its folder. */
export function readSkillFile(name: string, bytes: Uint8Array): { description: string; text: string } {
  const text = decodeText(`${name}/SKILL.md`, bytes).replaceAll("\r\n", "\n").trimStart();
  const [whole, frontMatter] = FRONT_MATTER.exec(text) ?? [];
  if (whole === undefined || frontMatter === undefined)
    throw new Error(`${name}/SKILL.md must start with front matter, between two lines of ---.`);

  const fields = new Map(
    Array.from(frontMatter.matchAll(FIELD), ([field, key = "", rawValue = ""]) => [
      key,
      parseField(field, key, rawValue),
    ]),
  );
  const description = fields.get("description");
  if (typeof description !== "string" || description.trim() === "")
    throw new Error(`${name}/SKILL.md needs a description in its front matter, as text.`);

  fields.set("name", name);
  // JSON values are valid YAML. Runs of hyphens are escaped, because jcode-harness ends the front matter at any
  // `---`.
  const lines = Array.from(
    fields,
    ([key, value]) => `${key}: ${JSON.stringify(value).replace(/-(?=--)/g, "\\u002d")}`,
  );
  return {
    description: description.replace(/\s+/g, " ").trim(),
    text: ["---", ...lines, "---", text.slice(whole.length)].join("\n"),
  };
}

/** A value that is not valid YAML, such as `Use when: asked`, is taken as plain text. */
function parseField(field: string, key: string, rawValue: string): unknown {
  try {
    return parse(field, { logLevel: "error" })[key] ?? null;
  } catch {
    return rawValue.replace(/\s+/g, " ").trim();
  }
}
