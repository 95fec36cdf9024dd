import type { RepoRole } from "../github/people.ts";

export const SESSION_SECONDS = 8 * 60 * 60;

/** Someone who is signed in to the dashboard. `sealedToken` opens only with their cookie, which we do not keep. */
export type Session = { expiresAt: number } & (
  | { kind: "operator"; tokenDigest: string }
  | {
      kind: "person";
      login: string;
      userId: number;
      sealedToken: string;
      standings: RepoRole[];
      checkedAt: number;
    }
);
