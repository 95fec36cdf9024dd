import { generateKeyPairSync, randomBytes, verify } from "node:crypto";
import { z } from "zod";
import { hasPermission, MANIFEST, permissions } from "../../github/manifest.ts";
import { parseJson } from "../../text/json.ts";
import { refuse } from "./http.ts";
import { jsonOf } from "./json.ts";
import { APP, type Repository, type World } from "./world.ts";

export const tokenRequest = z.object({
  repository_ids: z.array(z.int()).default([]),
  repositories: z.array(z.string()).default([]),
  permissions: permissions.default(MANIFEST.default_permissions),
});

export type Permission = [permission: string, level: "read" | "write"];
type TokenGrant = z.output<typeof tokenRequest> & {
  installationId: number;
  expiresAt: number;
  worksAt: number;
};

const KEYS = generateKeyPairSync("rsa", { modulusLength: 2048 });

const claims = z.object({ iss: z.coerce.number(), iat: z.number(), exp: z.number() });

/** Verifies the App's JSON web tokens, and issues and checks installation tokens. */
export class Auth {
  readonly #world: World;
  #earlyUses = 0;
  readonly tokens = new Map<string, TokenGrant>();
  readonly privateKey = KEYS.privateKey.export({ type: "pkcs1", format: "pem" }).toString();

  constructor(world: World) {
    this.#world = world;
  }

  requireApp(authorization = ""): void {
    const [header, payload = "", signature = ""] = authorization.replace(/^bearer /i, "").split(".");
    const isSigned = verify(
      "RSA-SHA256",
      Buffer.from(`${header}.${payload}`),
      KEYS.publicKey,
      Buffer.from(signature, "base64url"),
    );
    const { data } = claims.safeParse(parseJson(Buffer.from(payload, "base64url").toString()));
    // Use the real clock. The simulated one is advanced to expire installation tokens, not to simulate clock skew.
    const now = Date.now() / 1000;
    const isCurrent = data && data.iat <= now && now < data.exp && data.exp <= now + 600;
    if (!isSigned || !isCurrent || data.iss !== APP.id) refuse(401, "A JSON web token could not be decoded");
  }

  mint(installationId: number, request: z.output<typeof tokenRequest>) {
    if (![...this.#world.installations.values()].includes(installationId)) refuse(404, "Not Found");
    const reachable = this.#world.repositories.filter(
      (repo) => this.#world.installationOf(repo) === installationId,
    );
    const named = [
      ...request.repository_ids.map((id) => reachable.find((repo) => repo.id === id)),
      ...request.repositories.map((name) =>
        reachable.find((repo) => repo.name.toLowerCase() === name.toLowerCase()),
      ),
    ].map(
      (repo) =>
        repo ??
        refuse(
          422,
          "There is at least one repository that does not exist or is not accessible to the parent installation.",
        ),
    );
    if (!Object.entries(request.permissions).every((need) => hasPermission(this.#world.granted, need))) {
      refuse(422, "The permissions requested are not granted to this installation.");
    }
    const part = (bytes: number) => randomBytes(bytes).toString("base64url");
    const token = `ghs_${APP.id}_${part(27)}.${part(288)}.${part(65)}`;
    const expiresAt = this.#world.now() + 3_600_000;
    this.tokens.set(token, {
      ...request,
      repository_ids: named.map(({ id }) => id),
      installationId,
      expiresAt,
      worksAt: Date.now() + this.#world.habits.tokenDelayMs,
    });
    return {
      token,
      expires_at: new Date(expiresAt).toISOString(),
      permissions: request.permissions,
      repositories: named.map((repo) => jsonOf(this.#world, repo).repository()),
    };
  }

  requireToken(token: string | undefined): TokenGrant {
    const grant = this.tokens.get(token ?? "");
    if (grant && Date.now() < grant.worksAt) {
      this.#earlyUses += 1;
      if (this.#earlyUses % 2 === 0) refuse(403, "Resource not accessible by integration");
      refuse(401, "Bad credentials", { "www-authenticate": 'Basic realm="GitHub"' });
    }
    if (grant && this.#world.now() < grant.expiresAt) return grant;
    return refuse(401, "Bad credentials", { "www-authenticate": 'Basic realm="GitHub"' });
  }

  requireAccess(token: string | undefined, repo: Repository, need: Permission): void {
    const grant = this.requireToken(token);
    const isNamed = grant.repository_ids.length === 0 || grant.repository_ids.includes(repo.id);
    if (!isNamed || this.#world.installationOf(repo) !== grant.installationId) refuse(404, "Not Found");
    if (!hasPermission({ metadata: "read", ...grant.permissions }, need))
      refuse(403, "Resource not accessible by integration");
  }
}
