import type { Mirrors } from "../git/mirrors.ts";
import { isDiskFull } from "../host/full-disk.ts";
import { classify } from "../run/errors.ts";

/** Whether a step that failed on a repository is worth another try. A damaged mirror is removed, so that it is. */
export async function recoverFrom(
  error: unknown,
  repoId: number,
  { scratch, mirrors }: { scratch: string; mirrors: Mirrors },
): Promise<boolean> {
  return (
    (await isDiskFull(scratch)) ||
    (await mirrors.discardIfDamaged(repoId, error)) ||
    classify(error) !== "fail"
  );
}
