import { messageOf } from "../host/errors.ts";
import { DISK_IS_FULL, isDiskFull } from "../host/full-disk.ts";
import { isUnexpected, TransientError } from "../run/errors.ts";
import { GitError } from "./git.ts";
import type { Mirrors } from "./mirrors.ts";

/**
 * Looks for the cause of an unexpected error on this machine: a full disk, or a damaged mirror. It asks the disk and
 * the mirror themselves, since the error's text may be a harness's. Returns a better typed error, or the same one.
 */
export async function diagnose(
  error: unknown,
  repoId: number,
  { scratch, mirrors }: { scratch: string; mirrors: Mirrors },
): Promise<unknown> {
  if (!isUnexpected(error)) return error;
  if (await isDiskFull(scratch)) return new TransientError(DISK_IS_FULL);
  const wasDamaged = error instanceof GitError && (await mirrors.removeIfDamaged(repoId));
  return wasDamaged ? new TransientError(messageOf(error)) : error;
}
