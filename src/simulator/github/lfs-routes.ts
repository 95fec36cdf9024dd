// Git LFS's batch API and basic transfers, as git-lfs's docs/api has them.

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Context, Hono } from "hono";
import { z } from "zod";
import { type LfsObject, objectOf, objectPath, pointerTo } from "../../git/lfs-pointers.ts";
import type { Auth } from "./auth.ts";
import { authorizeGit, GIT_PATH } from "./git-routes.ts";
import { orNotFound, parseBody, refuse } from "./http.ts";
import type { Repository, World } from "./world.ts";

const MEDIA_TYPE = "application/vnd.git-lfs+json";
const MAX_BATCH = 100;

const lfsObject = z.object({ oid: z.string().regex(/^[0-9a-f]{64}$/), size: z.int().min(0) });
const batchRequest = z.object({ operation: z.enum(["download", "upload"]), objects: z.array(lfsObject) });

type Transfer = { repo: Repository; object: LfsObject; action: string };

/** Stores an object, as a person's push would, and returns its pointer. */
export async function addLfsObject(repo: Repository, contents: Buffer | string): Promise<string> {
  const object = objectOf(Buffer.from(contents));
  const path = lfsPathOf(repo, object);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, contents);
  return pointerTo(object);
}

export function lfsPathOf({ gitDir }: Repository, object: LfsObject): string {
  return objectPath(join(gitDir, "lfs"), object);
}

export function lfsRoutes(world: World, auth: Auth): Hono {
  /** What each action's `Authorization` header allows. */
  const transfers = new Map<string | undefined, Transfer>();
  const offer = (transfer: Transfer) => {
    const authorization = `RemoteAuth ${randomUUID()}`;
    transfers.set(authorization, transfer);
    const href = `${world.url}/storage/lfs/${transfer.action}/${transfer.object.oid}`;
    return { href, header: { Authorization: authorization }, expires_in: 3600 };
  };
  const authorize = (c: Context, action: string) => {
    const transfer = transfers.get(c.req.header("authorization"));
    const isAllowed = transfer?.action === action && transfer.object.oid === c.req.param("oid");
    return isAllowed ? transfer : refuse(403, "Forbidden");
  };

  const answer = (repo: Repository, operation: string, object: LfsObject) => {
    const exists = existsSync(lfsPathOf(repo, object));
    const offers = (...actions: string[]) => ({
      authenticated: true,
      actions: Object.fromEntries(actions.map((action) => [action, offer({ repo, object, action })])),
    });
    if (operation === "upload") return exists ? {} : offers("upload", "verify");
    return exists
      ? offers("download")
      : { error: { code: 404, message: "Object does not exist on the server" } };
  };

  return new Hono()
    .post(`${GIT_PATH}/info/lfs/objects/batch`, async (c) => {
      const { operation, objects } = await parseBody(c, batchRequest);
      const { repo } = authorizeGit(c, { world, auth }, operation === "upload" ? "write" : "read");
      if (!c.req.header("accept")?.startsWith(MEDIA_TYPE)) refuse(406, "Not Acceptable");
      if (objects.length > MAX_BATCH) refuse(413, `More than ${MAX_BATCH} objects specified.`);
      const answers = objects.map((object) => ({ ...object, ...answer(repo, operation, object) }));
      return c.body(JSON.stringify({ transfer: "basic", objects: answers }), 200, {
        "content-type": MEDIA_TYPE,
      });
    })
    .get("/storage/lfs/download/:oid", async (c) => {
      const { repo, object } = authorize(c, "download");
      return new Response(await readFile(lfsPathOf(repo, object)));
    })
    .put("/storage/lfs/upload/:oid", async (c) => {
      const { repo, object } = authorize(c, "upload");
      const contents = Buffer.from(await c.req.arrayBuffer());
      if (objectOf(contents).oid !== object.oid) refuse(400, "The contents do not match the object's id.");
      await addLfsObject(repo, contents);
      return c.body(null, 200);
    })
    .post("/storage/lfs/verify/:oid", async (c) => {
      const { repo } = authorize(c, "verify");
      const object = await parseBody(c, lfsObject);
      const { size } = orNotFound(await stat(lfsPathOf(repo, object)).catch(() => undefined));
      return size === object.size ? c.body(null, 200) : refuse(422, "The size does not match.");
    });
}
