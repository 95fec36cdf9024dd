import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import { z } from "zod";
import { STATUSES } from "../run/run.ts";

const text = z.string().trim().max(1000).optional();

const limit = (byDefault: number, most = 200) => z.coerce.number().int().min(1).max(most).default(byDefault);

export const QUERIES = {
  runs: z.object({
    repository: text,
    familiar: text,
    state: z.enum(STATUSES).optional(),
    limit: limit(50),
    cursor: z
      .string()
      .regex(/^\d{14}-\w+$/)
      .optional(),
  }),
  memory: z.object({
    state: z.enum(["pending", "approved"]).optional(),
    q: text,
    limit: limit(50),
    cursor: text,
  }),
  stream: z.object({
    limit: limit(50),
    cursor: z
      .string()
      .regex(/^[1-9]\d{0,14}-\d{1,15}$/)
      .optional(),
  }),
  usage: z.object({ limit: limit(30, 400), cursor: z.iso.date().optional() }),
};

/** An empty field of a form counts as not given. */
export function queryOf<T>(c: Context, schema: z.ZodType<T>): T {
  const { data, error } = schema.safeParse(
    Object.fromEntries(Object.entries(c.req.query()).filter(([, value]) => value !== "")),
  );
  if (!error) return data;
  throw new HTTPException(400, {
    message: error.issues.map(({ path, message }) => [...path, message].join(": ")).join("; "),
  });
}

/** Something that is not there, and something that may not be seen, get the same answer. */
export function notFound(): never {
  throw new HTTPException(404, { message: "There is nothing here, or you may not see it." });
}
