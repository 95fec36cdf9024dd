import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument, visit } from "yaml";
import type { z } from "zod";
import { messageOf } from "../host/errors.ts";
import { FileError } from "./text-file.ts";
import { findMisreadValues, findWrongLineEnd, type YamlMistake } from "./yaml-pitfalls.ts";

/** Text copied from a web page often has no-break spaces, which look like ordinary ones. */
const NO_BREAK_SPACE_HINT = "(this line has a no-break space, which YAML does not count as a space)";

/** Parses YAML and validates it against `schema`. Throws a `FileError` that lists each mistake with its line. */
export function parseYaml<T>(schema: z.ZodType<T>, text: string, file: string): T {
  const lines = new LineCounter();
  const toFileError = (mistakes: YamlMistake[]) => {
    const inOrder = mistakes.toSorted((a, b) => a.offset - b.offset);
    return new FileError(
      file,
      inOrder.map(({ offset, message }) => {
        const { line } = lines.linePos(offset);
        const lineText = text.slice(lines.lineStarts[line - 1], lines.lineStarts[line]);
        return { line, message: lineText.includes("\u00a0") ? `${message} ${NO_BREAK_SPACE_HINT}` : message };
      }),
    );
  };

  const document = parseDocument(text, { lineCounter: lines, prettyErrors: false, merge: true });
  const wrongLineEnd = findWrongLineEnd(text);
  if (wrongLineEnd) throw toFileError([wrongLineEnd]);
  if (document.errors.length > 0) {
    throw toFileError(document.errors.slice(0, 1).map(({ pos, message }) => ({ offset: pos[0], message })));
  }
  const misread = findMisreadValues(document, text);
  if (misread.length > 0) throw toFileError(misread);

  let data: unknown;
  try {
    emptyAsAbsent(document);
    variablesAsTyped(document);
    data = document.toJS() ?? {};
  } catch (error) {
    throw FileError.about(file, messageOf(error));
  }

  const parsed = schema.safeParse(data, {
    error: ({ input }) => (input === undefined ? "is required" : undefined),
  });
  if (parsed.success) return parsed.data;
  throw toFileError(parsed.error.issues.flatMap((issue) => toMistakes(issue, document)));
}

/** Makes a key with no value take its default. That is what remains when the lines under it are commented out. */
function emptyAsAbsent(document: Document): void {
  visit(document, {
    Scalar(role, scalar) {
      if (role === "value" && scalar.value === null && scalar.source === "") scalar.value = undefined;
    },
  });
}

/** A variable's value is text, and so is a toolchain's. As a number, the version 3.10 would become 3.1. */
function variablesAsTyped(document: Document): void {
  visit(document, {
    Pair(_, { key, value }) {
      if (!isScalar(key) || !["env", "toolchains"].includes(String(key.value)) || !isMap(value)) return;
      for (const { value: variable } of value.items)
        if (isScalar(variable) && typeof variable.value === "number") variable.value = variable.source;
    },
  });
}

function toMistakes(issue: z.core.$ZodIssue, document: Document): YamlMistake[] {
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => {
      const path = [...issue.path, key];
      return { offset: offsetOf(path, document), message: `unknown key ${path.join(".")}` };
    });
  }
  // Of the forms that a value may have, one that fails only further down is the one that was meant.
  const isInside = ({ path, code }: z.core.$ZodIssue) =>
    path.length > 0 || code === "too_big" || code === "unrecognized_keys";
  const forms = issue.code === "invalid_union" ? issue.errors.filter((issues) => issues.every(isInside)) : [];
  const [meant] = forms.toSorted((a, b) => a.length - b.length);
  if (meant)
    return meant.flatMap((inner) => toMistakes({ ...inner, path: [...issue.path, ...inner.path] }, document));
  const subject = issue.path.length > 0 ? `${issue.path.join(".")}: ` : "";
  return [{ offset: offsetOf(issue.path, document), message: subject + issue.message }];
}

/** The offset of the key at `path` or, if that key is missing, of its nearest ancestor. */
function offsetOf(path: PropertyKey[], document: Document): number {
  if (path.length === 0) return document.contents?.range?.[0] ?? 0;
  const parentPath = path.slice(0, -1);
  const parent = document.getIn(parentPath, true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
    : document.getIn(path, true);
  return isNode(node) && node.range ? node.range[0] : offsetOf(parentPath, document);
}
