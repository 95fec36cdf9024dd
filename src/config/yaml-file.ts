import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument, visit } from "yaml";
import type { z } from "zod";
import { messageOf } from "../host/errors.ts";
import { FileError } from "./file-error.ts";
import { findMisreadValues, findWrongLineEnd, type YamlMistake } from "./yaml-pitfalls.ts";

/** It comes with text that was copied from a page, and cannot be seen. */
const NO_BREAK_SPACE = "(this line has a no-break space, which YAML does not count as a space)";

/** Parses YAML against `schema`. A `FileError` lists every mistake with its line. */
export function parseYaml<T>(schema: z.ZodType<T>, text: string, file: string): T {
  const lines = new LineCounter();
  const refuse = (mistakes: YamlMistake[]) => {
    const inOrder = mistakes.toSorted((a, b) => a.offset - b.offset);
    return new FileError(
      file,
      inOrder.map(({ offset, message }) => {
        const { line } = lines.linePos(offset);
        const written = text.slice(lines.lineStarts[line - 1], lines.lineStarts[line]);
        return { line, message: written.includes("\u00a0") ? `${message} ${NO_BREAK_SPACE}` : message };
      }),
    );
  };

  const document = parseDocument(text, { lineCounter: lines, prettyErrors: false, merge: true });
  const wrongLineEnd = findWrongLineEnd(text);
  if (wrongLineEnd) throw refuse([wrongLineEnd]);
  if (document.errors.length > 0) {
    throw refuse(document.errors.slice(0, 1).map(({ pos, message }) => ({ offset: pos[0], message })));
  }
  const misread = findMisreadValues(document, text);
  if (misread.length > 0) throw refuse(misread);

  let data: unknown;
  try {
    emptyAsAbsent(document);
    data = document.toJS() ?? {};
  } catch (error) {
    throw FileError.about(file, messageOf(error));
  }

  const parsed = schema.safeParse(data, {
    error: ({ input }) => (input === undefined ? "is required" : undefined),
  });
  if (parsed.success) return parsed.data;
  throw refuse(parsed.error.issues.flatMap((issue) => locate(issue, document)));
}

/** A key with nothing after it, as when its lines are commented out, takes its default. */
function emptyAsAbsent(document: Document): void {
  visit(document, {
    Scalar(place, scalar) {
      if (place === "value" && scalar.value === null && scalar.source === "") scalar.value = undefined;
    },
  });
}

function locate(issue: z.core.$ZodIssue, document: Document): YamlMistake[] {
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => {
      const path = [...issue.path, key];
      return { offset: offsetOf(path, document), message: `unknown key ${path.join(".")}` };
    });
  }
  const subject = issue.path.length > 0 ? `${issue.path.join(".")}: ` : "";
  return [{ offset: offsetOf(issue.path, document), message: subject + issue.message }];
}

/** Where `path` is written or, when it is missing, where its nearest parent is. */
function offsetOf(path: PropertyKey[], document: Document): number {
  if (path.length === 0) return document.contents?.range?.[0] ?? 0;
  const parentPath = path.slice(0, -1);
  const parent = document.getIn(parentPath, true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
    : document.getIn(path, true);
  return isNode(node) && node.range ? node.range[0] : offsetOf(parentPath, document);
}
