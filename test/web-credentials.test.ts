import { createCipheriv } from "node:crypto";
import { createServer } from "node:http";
import { describe, expect, test } from "vitest";
import { listen } from "../src/host/sockets.ts";
import { apiRoutes } from "../src/web/api.ts";
import { derive, openSession, readSession } from "../src/web/sessions.ts";
import { untilTestEnds } from "./support/folders.ts";

describe("a person's dashboard session", () => {
  async function signIn() {
    const tokensSeen = new Set();
    const github = createServer(({ url, headers }, response) => {
      tokensSeen.add(headers.authorization);
      const body = url === "/user" ? { login: "alice", id: 1 } : { total_count: 0, installations: [] };
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    });
    const stored = new Map();
    const sessions = {
      get: async (id) => stored.get(id),
      set: async (id, session) => stored.set(id, session),
      update: async (id, change) => change(stored.get(id)),
    };
    const deps = { env: { GITHUB_API_URL: untilTestEnds(await listen(github)).url }, store: { sessions } };
    const cookie = await openSession(deps, "ghu_alice");
    return { deps, cookie, tokensSeen, session: stored.get(derive("id", cookie)) };
  }

  test("keeps their token encrypted, and uses it to check their access", async () => {
    const { deps, cookie, tokensSeen, session } = await signIn();
    expect(Buffer.from(session.sealedToken, "hex").includes("ghu_alice")).toBe(false);
    tokensSeen.clear();
    expect(await readSession(cookie, deps, { isForChange: true })).toMatchObject({ login: "alice" });
    expect([...tokensSeen]).toEqual(["token ghu_alice"]);
  });

  const withCtr = (token) => (_, cookie) =>
    createCipheriv("aes-256-ctr", Buffer.from(derive("key", cookie), "hex"), Buffer.alloc(16)).update(
      token,
      "utf8",
      "hex",
    );

  test.each([
    ["encrypted with AES-CTR, as in store format 1", withCtr(`ghu_${"a".repeat(36)}`)],
    ["too short to have a tag", withCtr("ghu_a")],
    ["altered", (sealed) => sealed.slice(0, -1) + (sealed.endsWith("0") ? "1" : "0")],
  ])("ends without an error when its token is %s", async (_, replace) => {
    const { deps, cookie, session } = await signIn();
    session.sealedToken = replace(session.sealedToken, cookie);
    expect(await readSession(cookie, deps)).toBeUndefined();
    expect(await readSession(cookie, deps, { isForChange: true })).toBeUndefined();
  });
});

describe("the API's bearer token", () => {
  const TOKEN = 'p@ss word: "é"=!#';
  const request = (token, authorization) =>
    apiRoutes({
      env: { FAMILIARD_ADMIN_TOKEN: token },
      store: { reachable: async () => {}, audit: { page: async () => ({ items: [] }) } },
      redact: (text) => text,
    }).request("/audit", { headers: authorization ? { authorization } : {} });

  test.each(["Bearer ", "bearer ", "BEARER   "])("may hold any character, after %j", async (scheme) => {
    expect((await request(TOKEN, scheme + TOKEN)).status).toBe(200);
  });

  test.each([
    [TOKEN, undefined],
    [TOKEN, "Bearer"],
    [TOKEN, "Bearer wrong!"],
    [TOKEN, `Basic ${TOKEN}`],
    [undefined, "Bearer undefined"],
    [undefined, undefined],
  ])("%j is not matched by %j", async (token, authorization) => {
    const response = await request(token, authorization);
    expect([response.status, response.headers.get("www-authenticate"), await response.json()]).toEqual([
      401,
      "Bearer",
      { error: "Send FAMILIARD_ADMIN_TOKEN as a bearer token." },
    ]);
  });
});
