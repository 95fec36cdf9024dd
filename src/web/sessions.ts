// Dashboard sessions. The browser holds a random cookie, and the store holds only values derived from it.

import { createCipheriv, createDecipheriv, createHash, randomBytes, timingSafeEqual } from "node:crypto";
import type { MiddlewareHandler } from "hono";
import type { WebDeps } from "../deps.ts";
import { httpStatusOf } from "../github/errors.ts";
import { lookUpPerson } from "../github/people.ts";
import { SESSION_SECONDS, type Session } from "../store/session.ts";

/** A person's roles are fetched from GitHub again after this long, and before each change. */
const ROLES_TTL_MS = 5 * 60_000;

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/**
 * Derives an independent value for each purpose. A session's id, its encryption key and its CSRF token all come from
 * its cookie, and none of them reveals another.
 */
export function derive(purpose: string, secret: string): string {
  return createHash("sha256").update(`${purpose} ${secret}`).digest("hex");
}

/** A constant-time comparison. Nothing matches an `expected` that is not set. */
export function isSameSecret(given: string, expected: string | undefined): boolean {
  return (
    expected !== undefined &&
    timingSafeEqual(Buffer.from(derive("compare", given)), Buffer.from(derive("compare", expected)))
  );
}

/** Lets a request through only if its bearer token is one of these variables. */
export function requireToken(
  env: WebDeps["env"],
  names: ("FAMILIARD_ADMIN_TOKEN" | "FAMILIARD_METRICS_TOKEN")[],
): MiddlewareHandler {
  return async (c, next) => {
    // hono/bearer-auth answers 400 to a token with characters outside RFC 6750, which ours may have.
    const [, token = ""] = /^bearer +(.+)$/i.exec(c.req.header("authorization") ?? "") ?? [];
    if (names.some((name) => isSameSecret(token, env[name]))) return next();
    const error = `Send ${names.join(" or ")} as a bearer token.`;
    return c.json({ error }, 401, { "www-authenticate": "Bearer" });
  };
}

/** Signs in the owner of a GitHub token or, without one, the operator. Returns the cookie. */
export async function openSession({ env, store }: WebDeps, githubToken?: string): Promise<string> {
  const cookie = randomBytes(32).toString("base64url");
  const expiresAt = Date.now() + SESSION_SECONDS * 1000;
  const session: Session = githubToken
    ? {
        kind: "person",
        expiresAt,
        ...(await lookUpPerson(env.GITHUB_API_URL, githubToken)),
        sealedToken: encryptToken(githubToken, cookie),
        checkedAt: Date.now(),
      }
    : { kind: "operator", expiresAt, tokenDigest: derive(cookie, env.FAMILIARD_ADMIN_TOKEN ?? "") };
  await store.sessions.set(derive("id", cookie), session);
  return cookie;
}

export async function readSession(
  cookie: string,
  { env, store }: WebDeps,
  { isForChange = false } = {},
): Promise<Session | undefined> {
  const id = derive("id", cookie);
  const session = await store.sessions.get(id);
  if (!session || session.expiresAt < Date.now()) return undefined;
  // Changing the admin token signs the operator out everywhere.
  if (session.kind === "operator")
    return session.tokenDigest === derive(cookie, env.FAMILIARD_ADMIN_TOKEN ?? "") ? session : undefined;

  const token = decryptToken(session.sealedToken, cookie);
  if (token === undefined) return undefined;
  if (!isForChange && Date.now() - session.checkedAt < ROLES_TTL_MS) return session;

  try {
    const person = await lookUpPerson(env.GITHUB_API_URL, token);
    return await store.sessions.update(
      id,
      (stored) => stored && { ...session, ...person, checkedAt: Date.now() },
    );
  } catch (error) {
    if (httpStatusOf(error) === 401) return undefined;
    throw error;
  }
}

export function closeSession(cookie: string, { store }: WebDeps): Promise<void> {
  return store.sessions.remove(derive("id", cookie));
}

/** Returns the nonce, the authentication tag and the ciphertext, in hex. */
function encryptToken(token: string, cookie: string): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv("aes-256-gcm", keyOf(cookie), nonce);
  const ciphertext = Buffer.concat([cipher.update(token, "utf8"), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), ciphertext]).toString("hex");
}

/** Returns `undefined` for a token that was altered. */
function decryptToken(encrypted: string, cookie: string): string | undefined {
  const bytes = Buffer.from(encrypted, "hex");
  const nonce = bytes.subarray(0, NONCE_BYTES);
  const tag = bytes.subarray(NONCE_BYTES, NONCE_BYTES + TAG_BYTES);
  const ciphertext = bytes.subarray(NONCE_BYTES + TAG_BYTES);
  try {
    const decipher = createDecipheriv("aes-256-gcm", keyOf(cookie), nonce, { authTagLength: TAG_BYTES });
    decipher.setAuthTag(tag);
    return Buffer.concat([decipher.update(ciphertext), decipher.final()]).toString("utf8");
  } catch {
    return undefined;
  }
}

function keyOf(cookie: string): Buffer {
  return Buffer.from(derive("key", cookie), "hex");
}
