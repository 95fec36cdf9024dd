// Parses manifests. A file that is missing reads as empty, and one that is broken throws a `FileError`.

import { DomUtils, parseDocument } from "htmlparser2";
import { parse as parseToml } from "smol-toml";
import { FileError } from "../../config/text-file.ts";
import { messageOf } from "../../host/errors.ts";
import type { Project } from "../project.ts";

function reader(format: string, parse: (text: string) => unknown) {
  return (project: Project, path: string): unknown => {
    const text = project.read(path);
    try {
      return text.trim() === "" ? {} : parse(text);
    } catch (error) {
      throw FileError.about(path, `is not ${format}: ${messageOf(error).split("\n")[0]}`);
    }
  };
}

export const readToml = reader("TOML", (text) => parseToml(text, { integersAsBigInt: "asNeeded" }));
/** .NET allows comments in `global.json`. */
export const readJson = reader("JSON", (text) => JSON.parse(text.replace(/^[ \t]*\/\/.*/gm, "")));

export function valueAt(data: unknown, path: string[]): unknown {
  const child = (parent: unknown, key: string) =>
    typeof parent === "object" && parent !== null && Object.hasOwn(parent, key)
      ? Reflect.get(parent, key)
      : undefined;
  return path.reduce(child, data);
}

/** The text at the first of `paths` that has some, or "". */
export function textAt(data: unknown, ...paths: string[][]): string {
  return paths.map((path) => valueAt(data, path)).find((value) => typeof value === "string") ?? "";
}

export function keysAt(data: unknown, path: string[]): string[] {
  return Object.keys(valueAt(data, path) ?? {});
}

/** The texts of the elements that have any of some names. */
export function xmlTexts(xml: string, names: string[]): string[] {
  const elements = DomUtils.findAll(
    ({ name }) => names.includes(name),
    parseDocument(xml, { xmlMode: true }),
  );
  return elements.map(({ children }) => DomUtils.textContent(children.slice(0, 1)).trim());
}
