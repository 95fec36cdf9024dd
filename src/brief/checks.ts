import type { Deps } from "../deps.ts";
import { failedChecks, fetchLogTail } from "../github/failed-checks.ts";
import type { RepoHandles } from "../github/repositories.ts";
import type { Target } from "../run/inputs.ts";
import { stripHidden } from "../text/hidden.ts";
import { cut } from "../text/markdown.ts";
import type { Piece } from "./context.ts";

const MAX_CHECKS = 10;
const OUTPUT_LENGTH = 6000;

/** The checks that fail on a run's start, each with its output. */
export async function checkPieces(
  { start, baseBranch }: Target,
  { repository, mirror }: RepoHandles,
  { github, redact }: Deps<"github" | "redact">,
): Promise<Piece[]> {
  const failed = (await failedChecks(github, repository, start)).slice(0, MAX_CHECKS);
  const base = mirror.branches.get(baseBranch);
  const onBase = failed.length > 0 && base ? await failedChecks(github, repository, base) : [];
  return Promise.all(
    failed.map(async ({ id, name, app, output }): Promise<Piece> => {
      const piece = {
        section: "checks",
        what: `Check ${JSON.stringify(name)}`,
        author: app,
        trust: "bot",
        at: 0,
      } as const;
      if (onBase.some((other) => other.name === name))
        return { ...piece, text: "It fails on the base branch too. Leave it alone." };
      const log = id && app === "github-actions" ? await fetchLogTail(github, repository, id) : "";
      return {
        ...piece,
        text: redact([cut(stripHidden(output), OUTPUT_LENGTH), log].filter(Boolean).join("\n\n")),
      };
    }),
  );
}
