import type { Mirrors } from "../git/mirrors.ts";
import { isDiskFull } from "../host/full-disk.ts";
import { classify } from "../run/errors.ts";

/** Returns whether a failed step is worth retrying. If the cause is a damaged mirror, this removes it first. */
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
