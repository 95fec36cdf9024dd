// The parts of a workflow, and of a local action, that familiard uses. Other keys are ignored.

import { LineCounter, parseDocument, visit } from "yaml";
import { z } from "zod";
import { FileError } from "../../config/text-file.ts";
import { findWrongLineEnd } from "../../config/yaml-pitfalls.ts";
import { messageOf } from "../../host/errors.ts";
import type { Project } from "../project.ts";

const text = z
  .union([z.string(), z.number(), z.boolean(), z.null()])
  .transform((value) => String(value ?? ""));

/** A map that is one expression is left out. */
const texts = z.record(z.string(), text).catch({});

const defaults = z
  .object({ run: z.object({ shell: text.optional(), "working-directory": text.optional() }).prefault({}) })
  .prefault({});

const step = z.object({
  id: text.optional(),
  name: text.optional(),
  if: text.optional(),
  run: text.optional(),
  uses: text.optional(),
  with: texts,
  env: texts,
  shell: text.optional(),
  "working-directory": text.optional(),
  "continue-on-error": text.optional(),
});

export const container = z.union([
  text.transform((image) => ({ image, env: {}, ports: [] })),
  z.object({ image: text, env: texts, ports: z.array(text).catch([]) }),
]);

const job = z.object({
  name: text.optional(),
  if: text.optional(),
  needs: z.union([text.transform((one) => [one]), z.array(text)]).default([]),
  "runs-on": z.unknown().optional(),
  environment: z.unknown().optional(),
  "continue-on-error": text.optional(),
  strategy: z.object({ matrix: z.unknown().optional() }).catch({}),
  container: z.unknown().optional(),
  services: z.record(z.string(), z.unknown()).catch({}),
  env: texts,
  defaults,
  outputs: texts,
  steps: z.array(step).default([]),
  uses: text.optional(),
  with: z.record(z.string(), z.unknown()).catch({}),
});

const inputs = z.record(z.string(), z.object({ default: z.unknown().optional() }).catch({})).catch({});
const patterns = z.union([text.transform((one) => [one]), z.array(text)]).optional();

const event = z
  .object({
    types: patterns,
    branches: patterns,
    "branches-ignore": patterns,
    tags: patterns,
    "tags-ignore": patterns,
    paths: patterns,
    "paths-ignore": patterns,
    inputs,
  })
  .catch({ inputs: {} });

const byName = (names: string[]) => Object.fromEntries(names.map((name) => [name, {}]));

export const workflowSchema = z.object({
  name: text.optional(),
  on: z.preprocess(
    (on) => (typeof on === "string" ? byName([on]) : Array.isArray(on) ? byName(on) : on),
    z.record(z.string(), event),
  ),
  env: texts,
  defaults,
  jobs: z.record(z.string(), job),
});

export const actionSchema = z.object({
  inputs,
  outputs: z.record(z.string(), z.object({ value: text.optional() })).catch({}),
  runs: z.object({ using: text, steps: z.array(step).default([]) }),
});

export type Workflow = z.output<typeof workflowSchema>;
export type WorkflowJob = z.output<typeof job>;
export type WorkflowStep = z.output<typeof step>;
export type WorkflowEvent = z.output<typeof event>;

/** Returns nothing for a file that is missing or empty. Throws a `FileError` with the first mistake of one that is broken. */
export function readWorkflowFile<T>(schema: z.ZodType<T>, project: Project, path: string): T | undefined {
  const source = project.read(path);
  const lineCounter = new LineCounter();
  const document = parseDocument(source, {
    lineCounter,
    prettyErrors: false,
    merge: true,
    uniqueKeys: false,
  });
  const [error] = document.errors;
  const mistake = findWrongLineEnd(source) ?? (error && { offset: error.pos[0], message: error.message });
  if (mistake)
    throw new FileError(path, [{ line: lineCounter.linePos(mistake.offset).line, message: mistake.message }]);

  let content: unknown;
  try {
    visit(document, {
      // As a number, the version 3.10 would become 3.1.
      Scalar(_, scalar) {
        if (typeof scalar.value === "number" && String(scalar.value) !== scalar.source)
          scalar.value = scalar.source;
      },
    });
    // Through JSON, since an alias can make a structure that holds itself.
    content = JSON.parse(JSON.stringify(document.toJS()));
  } catch (cause) {
    throw FileError.about(path, messageOf(cause).split("\n")[0] ?? "");
  }
  if (content === null) return undefined;

  const parsed = schema.safeParse(content);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw FileError.about(path, [issue?.path.join("."), issue?.message].filter(Boolean).join(": "));
}
