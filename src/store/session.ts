import type { Repo } from "./trigger.ts";

export const SESSION_SECONDS = 8 * 60 * 60;

/** A repository that a person can see, and what they are there. */
export type Standing = { repo: Repo; level: "read" | "write" | "admin" };

/** Someone who is signed in to the dashboard. `sealedToken` opens only with their cookie, which we do not keep. */
export type Session = { expiresAt: number } & (
  | { kind: "operator"; tokenDigest: string }
  | {
      kind: "person";
      login: string;
      userId: number;
      sealedToken: string;
      standings: Standing[];
      checkedAt: number;
    }
);
