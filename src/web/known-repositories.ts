import type { Store } from "../store/store.ts";
import type { Owner } from "./viewer.ts";

export type KnownRepositories = Awaited<ReturnType<typeof knownRepositories>>;

/** Each repository that has had a request has a memory namespace, which follows a rename, and is removed with it. */
export async function knownRepositories({ memories }: Store) {
  const names = new Map(
    (await memories.namespaces()).flatMap((namespace) =>
      namespace.scope === "repo"
        ? [[`${namespace.installationId}:${namespace.repoId}`, namespace.names[0]]]
        : [],
    ),
  );
  const nameOf = ({ installationId, repoId }: Owner) => names.get(`${installationId}:${repoId}`);
  return {
    nameOf,
    /** The records of a repository that is gone pass to its installation, so that its admins still see them. */
    presentOwnerOf: (owner: Owner): Owner =>
      nameOf(owner) ? owner : { installationId: owner.installationId },
  };
}
