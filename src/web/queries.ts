import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import { z } from "zod";
import { LISTED_STATES } from "../store/run-index.ts";

const text = z.string().trim().max(1000).optional();

const limit = (defaultLimit: number, maxLimit = 200) =>
  z.coerce.number().int().min(1).max(maxLimit).default(defaultLimit);

/** For the run log and the audit log, whose cursors are Redis stream ids. */
const stream = z.object({
  limit: limit(50),
  cursor: z
    .string()
    .regex(/^[1-9]\d{0,14}-\d{1,15}$/)
    .optional(),
});

/** The query parameters of each list. */
export const QUERIES = {
  runs: z.object({
    repository: text,
    familiar: text,
    state: z.enum(LISTED_STATES).optional(),
    q: text,
    limit: limit(50),
    cursor: z
      .string()
      .regex(/^\d{14}-\w+$/)
      .optional(),
  }),
  memory: z.object({
    state: z.enum(["pending", "approved", "stale"]).optional(),
    q: text,
    limit: limit(50),
    cursor: text,
  }),
  stream,
  audit: stream.extend({ person: text, action: text, repository: text }),
  usage: z.object({
    familiar: text,
    repository: text,
    month: z
      .string()
      .regex(/^20\d\d-(0[1-9]|1[0-2])$/, "expected a month such as 2026-12")
      .optional(),
    limit: limit(30, 400),
    cursor: z.iso.date().optional(),
  }),
};

/** Parses a request's query string, or answers 400. */
export function parseQuery<T>(c: Context, schema: z.ZodType<T>): T {
  return parseFields(withoutEmpty(c.req.query()), schema);
}

/** An empty field of a form counts as absent. */
export function withoutEmpty(fields: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== ""));
}

/** Parses what a request has sent, or answers 400. */
export function parseFields<T>(fields: unknown, schema: z.ZodType<T>): T {
  const { data, error } = schema.safeParse(fields);
  if (!error) return data;
  throw new HTTPException(400, { message: describeMistakes(error) });
}

function describeMistakes({ issues }: z.ZodError): string {
  return issues.map(({ path, message }) => [...path, message].join(": ")).join("; ");
}
