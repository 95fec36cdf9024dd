import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { z } from "zod";

export function refuse(
  status: ContentfulStatusCode,
  message: string,
  headers?: Record<string, string>,
): never {
  throw new HTTPException(status, { res: Response.json({ message }, { status, headers }) });
}

export function orNotFound<T>(value: T | undefined): T {
  return value ?? refuse(404, "Not Found");
}

export async function parseBody<T>(c: Context, schema: z.ZodType<T>): Promise<T> {
  const { data, error } = schema.safeParse(await c.req.json().catch(() => ({})));
  if (!error) return data;
  return refuse(
    422,
    `Validation Failed: ${error.issues.map(({ path, message }) => `${path.join(".")} ${message}`).join(", ")}`,
  );
}

/** One page of a list, with a link to the next. */
export function paginate<T>(c: Context, items: T[]): T[] {
  const size = Math.min(Number(c.req.query("per_page") ?? 30), 100);
  const number = Number(c.req.query("page") ?? 1);
  if (number * size < items.length) {
    const next = new URL(c.req.url);
    next.searchParams.set("page", String(number + 1));
    c.header("link", `<${next}>; rel="next"`);
  }
  return items.slice((number - 1) * size, number * size);
}

/** Handles a request that adds a reaction. */
export async function addReaction(c: Context, subject: { reactions?: string[] }): Promise<Response> {
  const { content } = await parseBody(c, z.object({ content: z.string() }));
  subject.reactions = [...new Set([...(subject.reactions ?? []), content])];
  return c.json({ content }, 201);
}
