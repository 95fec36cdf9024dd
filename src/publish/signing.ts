// Has GitHub sign a run's commits. It signs only commits that it makes itself, so each is made again through its API,
// from a tree that was pushed to a temporary ref.

import type { Deps } from "../deps.ts";
import type { Remote } from "../git/git.ts";
import type { PushResult, Quarantine } from "../git/quarantine.ts";
import { commitsUpTo } from "../git/rewrite-commits.ts";
import { readObjects } from "../git/trees.ts";
import type { RepoClient } from "../github/app.ts";
import { unlessRefused } from "../github/errors.ts";
import type { Token } from "../github/transport.ts";
import { messageOf } from "../host/errors.ts";
import { PermanentError, TransientError } from "../run/errors.ts";
import { type Held, heldForRetry, type Signing } from "../run/publish-result.ts";
import type { Run } from "../run/run.ts";
import type { Repo } from "../run/thread.ts";

type SigningDeps = Deps<"github" | "store" | "mirrors">;

type Options = { repository: Repo; remote: Remote & Token; published: string[] };

/** Outside `refs/heads`, so it is no branch, starts no CI, and no branch rule applies to it. */
const refOf = ({ id }: Run) => `familiard/${id}`;

/** The signed twin of `head`, if an earlier try has made one. */
export async function signedHeadOf(
  run: Run,
  head: string,
  { store }: Deps<"store">,
): Promise<string | undefined> {
  return (await store.signings.get(run.id))?.signed[head];
}

/**
 * Moves `work.head` to its signed twin, or returns what kept it from being signed. A signed commit gets another id each time
 * that it is made, so each id is stored before it is used.
 */
export async function signCommits(
  run: Run,
  work: Quarantine,
  { repository, remote, published }: Options,
  { github, store, mirrors }: SigningDeps,
): Promise<Held | Extract<PushResult, { kind: "rejected" }> | undefined> {
  const record = (change: (signing: Signing) => Partial<Signing>) =>
    store.signings.update(run.id, (signing = { signed: {}, hasRef: false }) => ({
      ...signing,
      ...change(signing),
    }));
  let signed = (await record(() => ({ hasRef: true })))?.signed ?? {};
  const pushed = await mirrors.push(repository.id, () => work.overwrite(remote, `refs/${refOf(run)}`));
  if (pushed.kind === "rejected") return pushed;

  const client = github.clientWith(repository, () => remote);
  const ids = await commitsUpTo(work.cwd, work.head, published);
  const twinOf = (id: string) => signed[id] ?? id;
  try {
    for (const commit of await readCommits(work.cwd, ids)) {
      if (signed[commit.id]) continue;
      const twin = await createSigned(client, { ...commit, parents: commit.parents.map(twinOf) });
      // If another publisher was quicker, its twin counts.
      signed =
        (await record((stored) => ({ signed: { [commit.id]: twin, ...stored.signed } })))?.signed ?? {};
    }
    await client.octokit.git.updateRef({
      ...client.where,
      ref: refOf(run),
      sha: twinOf(work.head),
      force: true,
    });
    await mirrors.push(repository.id, () => work.fetch(remote, `refs/${refOf(run)}`));
    await checkTwins(work.cwd, ids, twinOf);
  } catch (error) {
    if (!(error instanceof PermanentError)) throw error;
    // GitHub drops commits that no ref leads to, so the next try starts afresh.
    await record(() => ({ signed: {} }));
    return heldForRetry(
      "GitHub did not sign its commits. To push them unsigned, set `commits.sign` to false.",
      messageOf(error),
    );
  }
  work.head = twinOf(work.head);
  return undefined;
}

export async function removeTemporaryRef(
  run: Run,
  repository: Repo,
  { github, store }: SigningDeps,
): Promise<void> {
  const signing = await store.signings.get(run.id);
  if (!signing?.hasRef) return;
  const remove = async () => {
    const token = await github.mint(repository, "push");
    const { octokit, where } = github.clientWith(repository, () => token);
    await octokit.git.deleteRef({ ...where, ref: refOf(run) });
  };
  // GitHub refuses to delete a ref that is not there.
  await unlessRefused(remove());
  await store.signings.update(run.id, (stored = signing) => ({ ...stored, hasRef: false }));
}

type Commit = { id: string; tree: string; parents: string[]; message: string };

/** GitHub signs only if the request names no author and no committer. */
async function createSigned(
  { octokit, where }: RepoClient,
  { tree, parents, message }: Commit,
): Promise<string> {
  const { data } = await octokit.git.createCommit({ ...where, tree, parents, message });
  const { verified, reason } = data.verification;
  if (verified) return data.sha;
  const isTransient = reason === "gpgverify_error" || reason === "gpgverify_unavailable";
  throw new (isTransient ? TransientError : PermanentError)(`Its verification of a commit says: ${reason}`);
}

/** What is pushed must be what passed the gate, whatever the API answered. */
async function checkTwins(cwd: string, ids: string[], twinOf: (id: string) => string): Promise<void> {
  const [originals, twins] = await Promise.all([readCommits(cwd, ids), readCommits(cwd, ids.map(twinOf))]);
  // A ref that was just moved can be fetched as it was before.
  if (twins.some(({ tree }) => tree === ""))
    throw new TransientError("GitHub does not serve the signed commits yet.");
  const isSame = originals.every(
    ({ tree, parents }, index) =>
      twins[index]?.tree === tree && twins[index].parents.join() === parents.map(twinOf).join(),
  );
  if (!isSame)
    throw new PermanentError(
      "A signed commit has other files or parents than the one that it was made from.",
    );
}

async function readCommits(cwd: string, ids: string[]): Promise<Commit[]> {
  const objects = await readObjects(cwd, ids);
  return ids.map((id, index) => {
    const [header = "", ...paragraphs] = (objects[index]?.toString() ?? "").split("\n\n");
    return {
      id,
      tree: /^tree (\w+)/.exec(header)?.[1] ?? "",
      parents: header.match(/(?<=^parent )\w+/gm) ?? [],
      message: paragraphs.join("\n\n").trimEnd(),
    };
  });
}
