// Reads a harness's report leniently, because a mistake in it must not cost the run its work. An `approval` field on
// a proposal is ignored: a harness cannot approve its own.

import { constants } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { SEVERITIES } from "../config/policy.ts";
import { hasCode, messageOf } from "../host/errors.ts";
import type { MemoryClaims, Report } from "../run/outcome.ts";
import { count } from "../text/plain.ts";
import type { HarnessResult, ReadOut } from "./driver.ts";

const MAX_ITEMS = 200;

const list = z.array(z.unknown()).nullish();
const line = z.string().trim().min(1).optional().catch(undefined);
const flag = z.boolean().optional().catch(undefined);
const reportShape = z
  .object({
    question: line,
    title: line,
    subject: line,
    description: line,
    partial: flag,
    separate: flag,
    review: flag,
    keep_open: list.catch(undefined),
    closes: list.catch(undefined),
    replies: list,
    findings: list,
    proposed: list,
    read: list,
  })
  .nullish();

const lineNumber = z.coerce.number().int().positive().nullish().catch(null);
const ITEMS = {
  proposal: z.object({
    key: z.string(),
    summary: z.string(),
    scope: z.string().nullish(),
    files: z.array(z.string()).optional().catch(undefined),
  }),
  memoryRead: z.object({ id: z.string() }),
  issue: z
    .union([z.number(), z.string().transform((text) => Number(text.replace(/^#/, "")))])
    .pipe(z.int().positive()),
  reply: z.object({ comment_id: z.coerce.number(), body: z.string().trim().min(1) }),
  finding: z.object({
    severity: z.string().toLowerCase().pipe(z.enum(SEVERITIES)).catch("medium"),
    file: z.string(),
    line: lineNumber,
    start_line: lineNumber,
    title: z.string(),
    body: z.string().default(""),
    recommendation: z.string().nullish(),
    suggestion: z.string().nullish(),
  }),
};

/** Whether a note of `readReport` says that findings may have been lost. */
export function isAboutFindings(note: string): boolean {
  return /^Ignored `report\.json`|^Dropped .* of the harness's findings/.test(note);
}

export type HarnessReport = {
  question?: string;
  isPartial?: boolean;
  report: Report;
  memory: MemoryClaims;
  notes: string[];
};

/**
 * Reads the structured output of a harness: `report.json`, and the extra fields of a contract runtime's result. What
 * is invalid is dropped, with a note.
 */
export async function readReport(
  reported: HarnessResult["reported"],
  readOut: ReadOut,
): Promise<HarnessReport> {
  const notes: string[] = [];
  const parseShape = (name: string, value: unknown) => {
    const { data, error } = reportShape.safeParse(value);
    if (error) notes.push(`Ignored \`${name}\`: it is not an object with lists in it.`);
    return data ?? {};
  };
  const parseItems = <T>(
    what: string,
    schema: z.ZodType<T>,
    ...lists: (unknown[] | null | undefined)[]
  ): T[] => {
    const offered = lists.flatMap((each) => each ?? []);
    const valid = offered.slice(0, MAX_ITEMS).flatMap((item) => schema.safeParse(item).data ?? []);
    if (valid.length < offered.length)
      notes.push(
        `Dropped ${count(offered.length - valid.length, "item")} of the harness's ${what}: malformed, or past the limit of ${MAX_ITEMS}.`,
      );
    return valid;
  };

  let json: unknown;
  try {
    json = JSON.parse((await readOut("report.json")) ?? "{}");
  } catch (error) {
    notes.push(
      `Ignored \`report.json\`: ${error instanceof SyntaxError ? "it is not JSON" : messageOf(error)}.`,
    );
  }
  const file = parseShape("report.json", json);
  const used = parseShape("memory_used", reported?.memoryUsed);

  const proposed = parseItems("proposals", ITEMS.proposal, used.proposed, file.proposed);
  const read = [...(used.read ?? []), ...(file.read ?? [])].flatMap(
    (item) => ITEMS.memoryRead.safeParse(item).data?.id ?? [],
  );
  return {
    question: file.question,
    isPartial: file.partial,
    report: {
      title: file.title,
      subject: file.subject,
      separate: file.separate,
      review: file.review ?? reported?.isReview,
      keepOpen: file.keep_open ? parseItems("issues to keep open", ITEMS.issue, file.keep_open) : undefined,
      description: file.description,
      closes: file.closes ? parseItems("issues to close", ITEMS.issue, file.closes) : undefined,
      replies: parseItems("replies", ITEMS.reply, file.replies),
      findings: parseItems("findings", ITEMS.finding, reported?.findings, file.findings),
    },
    memory: {
      proposed: proposed.map(({ key, summary, scope, files }) => ({
        key,
        text: summary,
        scope: scope ?? undefined,
        files,
      })),
      read,
    },
    notes,
  };
}

const MAX_BYTES = 8 * 1024 * 1024;

/**
 * Reads a file that the harness left in `/out`. It refuses a symbolic link, which could point to a host file, and a
 * FIFO, which could block for ever.
 */
export async function readOut(folder: string, name: string): Promise<string | undefined> {
  try {
    await using file = await open(
      join(folder, name),
      constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK,
    );
    const stats = await file.stat();
    if (!stats.isFile()) throw new Error("it is not an ordinary file");
    if (stats.size > MAX_BYTES) throw new Error("it is larger than 8 MB");
    return new TextDecoder().decode(await file.readFile());
  } catch (error) {
    if (hasCode(error, "ENOENT")) return undefined;
    throw hasCode(error, "ELOOP") ? new Error("it is a link") : error;
  }
}
