import type { RepoRole } from "../github/people.ts";
import { isPolicyRepository } from "../policy/policy-file.ts";
import type { Actor } from "../run/run.ts";
import type { Namespace } from "../store/memory-records.ts";
import type { Session } from "../store/session.ts";

const LEVELS = ["read", "write", "admin"];

/** A thing's place. Both ids count, since a repository that is transferred keeps its own. */
type Owner = { installationId?: number; repoId?: number };

/** Who is looking, and what they may see and do. The operator has no `standings`, and may do everything. */
export class Viewer {
  readonly actor: Actor;
  readonly userId?: number;
  readonly standings?: RepoRole[];
  readonly #levels: Map<string, number>;

  constructor(session: Session) {
    const person = session.kind === "person" ? session : undefined;
    this.actor = { kind: session.kind, name: person?.login ?? "the operator" };
    this.userId = person?.userId;
    this.standings = person?.standings;
    this.#levels = new Map(
      person?.standings.map(({ repo, level }) => [
        `${repo.installationId}:${repo.id}`,
        LEVELS.indexOf(level),
      ]),
    );
  }

  /** What belongs to no one repository is for the installation's admins, and what belongs to no installation, for the operator. */
  may(level: RepoRole["level"], { installationId, repoId }: Owner): boolean {
    if (!this.standings) return true;
    if (repoId !== undefined)
      return (this.#levels.get(`${installationId}:${repoId}`) ?? -1) >= LEVELS.indexOf(level);
    return this.standings.some(
      ({ repo, level }) =>
        repo.installationId === installationId &&
        level === "admin" &&
        (isPolicyRepository(repo.name) || repo.owner === this.actor.name),
    );
  }

  mayOn(level: RepoRole["level"], { id, installationId }: RepoRole["repo"]): boolean {
    return this.may(level, { installationId, repoId: id });
  }

  get writesAnywhere(): boolean {
    return this.standings?.some(({ level }) => level !== "read") ?? true;
  }

  governs(namespace: Namespace): boolean {
    return this.may("write", namespace.scope === "familiar_global" ? {} : namespace);
  }
}
