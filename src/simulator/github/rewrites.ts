// Middleware that changes what the REST API answers, whatever the route.

import type { MiddlewareHandler } from "hono";
import { z } from "zod";
import { refuse } from "./http.ts";
import type { World } from "./world.ts";

const item = z.looseObject({ id: z.number().optional(), body: z.string().nullish() });
const answer = z.union([z.array(item), item.extend({ check_runs: z.array(item).optional() })]);

/** While something is new, a request that names it gets 404, and lists leave it out. */
export function laggingReads(world: World): MiddlewareHandler {
  return async (c, next) => {
    if (world.habits.lagMs === 0) return next();
    const number = Number(/\/(?:issues|pulls)\/(\d+)/.exec(c.req.path)?.[1]);
    const thread = world.repository(c.req.param("owner"), c.req.param("repo"))?.issues[number - 1];
    const named = [thread?.id ?? 0, ...(c.req.path.match(/(?<=\/)\d{4,}(?=\/|$)/g) ?? []).map(Number)];
    if (named.some((id) => world.isLagging(id))) refuse(404, "Not Found");

    await next();
    const shown = (items: z.output<typeof item>[]) => items.filter(({ id = 0 }) => !world.isLagging(id));
    const data = c.req.method === "GET" ? await jsonIn(c.res) : undefined;
    if (Array.isArray(data)) c.res = Response.json(shown(data), c.res);
    else if (data?.check_runs) c.res = Response.json({ ...data, check_runs: shown(data.check_runs) }, c.res);
  };
}

/** With the media type `full`, each text comes rendered too, with a signed address for each of its attachments. */
export function renderedBodies(world: World): MiddlewareHandler {
  const render = (post: z.output<typeof item>) => {
    const ids = post.body?.match(/(?<=\/user-attachments\/assets\/)[\w-]+/g) ?? [];
    const images = ids.map((id) => `<img src="${world.url}/storage/user/1/files/${id}?v=1&amp;jwt=signed">`);
    return { ...post, body_html: images.join("") };
  };
  return async (c, next) => {
    await next();
    const data =
      world.attachments.size > 0 && c.req.header("accept")?.includes(".full")
        ? await jsonIn(c.res)
        : undefined;
    if (data) c.res = Response.json(Array.isArray(data) ? data.map(render) : render(data), c.res);
  };
}

async function jsonIn(response: Response) {
  return response.status === 200 ? answer.safeParse(await response.clone().json()).data : undefined;
}
