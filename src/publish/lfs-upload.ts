import { type Remote, tryGit } from "../git/git.ts";
import { LfsClient } from "../git/lfs-client.ts";
import type { LfsConversion } from "../git/lfs-conversion.ts";
import type { Quarantine } from "../git/quarantine.ts";
import { proxiedFetch } from "../host/outbound.ts";
import { PermanentError } from "../run/errors.ts";
import { type Held, heldForRetry } from "../run/publish-result.ts";
import { list } from "./gate.ts";

/** Uploads the objects that the work points to. Returns why it must be held, if GitHub then lacks one. */
export async function uploadLfsObjects(
  { files, read }: LfsConversion,
  { cwd, head }: Quarantine,
  remote: Remote,
): Promise<Held | undefined> {
  const paths = list(files.map(({ path }) => path));
  const setting = [
    "config",
    "--no-includes",
    "--blob",
    `${head}:.lfsconfig`,
    "--get-regexp",
    "^lfs\\.(push)?url$|lfs(push)?url$",
  ];
  const { stdout } = await tryGit(setting, { cwd });
  const ours = `${remote.url}/info/lfs`.toLowerCase();
  if (stdout.split("\n").some((line) => line && !line.toLowerCase().replace(/\/$/, "").endsWith(` ${ours}`)))
    return heldForRetry(
      `It changes LFS files, and \`.lfsconfig\` names a server of its own, to which familiard cannot upload: ${paths}. Apply the patch yourself.`,
    );

  const objects = new Map(files.map(({ object }) => [object.oid, object]));
  try {
    const lacking = await new LfsClient({ ...remote, fetch: proxiedFetch }).upload(
      [...objects.values()],
      read,
    );
    const dangling = files.filter(({ object }) => lacking.some(({ oid }) => oid === object.oid));
    if (dangling.length === 0) return undefined;
    return heldForRetry(
      `It has LFS pointers whose objects are neither in the work nor on GitHub: ${list(dangling.map(({ path }) => path))}.`,
    );
  } catch (error) {
    if (!(error instanceof PermanentError)) throw error;
    return heldForRetry(`GitHub refused its LFS objects: ${paths}.`, error.message);
  }
}
