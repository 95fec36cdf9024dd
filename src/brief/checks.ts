import type { Deps } from "../deps.ts";
import { ACTIONS_APP, failedChecks, isAmong, listAnnotations } from "../github/failed-checks.ts";
import { fetchFailedSteps } from "../github/job-logs.ts";
import type { RepoHandles } from "../github/repositories.ts";
import type { Target } from "../run/inputs.ts";
import type { Request } from "../run/request.ts";
import { stripHidden } from "../text/hidden.ts";
import { cut } from "../text/markdown.ts";
import { withoutInvisible } from "../text/plain.ts";
import type { Piece } from "./context.ts";

const MAX_CHECKS = 10;
const OUTPUT_LENGTH = 6000;
const ANNOTATIONS_LENGTH = 4000;

/** The checks that fail on a run's start, each with its output, its annotations and the steps that failed. */
export async function checkPieces(
  { run, target: { start, baseBranch } }: { run: Request; target: Target },
  { client, repository, mirror }: RepoHandles,
  { github, redact }: Deps<"github" | "redact">,
): Promise<Piece[]> {
  const failed = (await failedChecks(github, repository, start)).slice(0, MAX_CHECKS);
  const base = mirror.branches.get(baseBranch);
  const onBase = failed.length > 0 && base ? await failedChecks(github, repository, base) : [];
  return Promise.all(
    failed.map(async (check): Promise<Piece> => {
      const { id, name, app, output, hasAnnotations } = check;
      const piece = {
        section: "checks",
        what: `Check ${JSON.stringify(name)}`,
        author: app,
        trust: "bot",
        at: 0,
      } as const;
      const failsOnBase = await isAmong(check, onBase, github, repository);
      // A person may be asking about this very check.
      if (failsOnBase && run.actorKind === "system")
        return { ...piece, text: "It fails on the base branch too. Leave it alone." };

      const [annotations, steps] = await Promise.all([
        id && hasAnnotations ? listAnnotations(client, id) : [],
        id && app === ACTIONS_APP ? fetchFailedSteps(github, repository, id) : "",
      ]);
      const parts = [
        failsOnBase && "It fails on the base branch too, perhaps for another reason.",
        cut(redact(stripHidden(output)), OUTPUT_LENGTH),
        cut(redact(withoutInvisible(annotations.join("\n"))), ANNOTATIONS_LENGTH),
        redact(steps),
      ];
      return { ...piece, text: parts.filter(Boolean).join("\n\n") };
    }),
  );
}
