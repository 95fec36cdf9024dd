import type { RepoRole } from "../github/people.ts";
import { isPolicyRepository } from "../policy/policy-file.ts";
import type { Actor } from "../run/request.ts";
import type { Namespace } from "../store/memory-records.ts";
import type { Session } from "../store/session.ts";

const LEVELS = ["read", "write", "admin"];

/**
 * What a record belongs to. Both ids must match, because a repository keeps its id when it is transferred to another
 * installation.
 */
type Owner = { installationId?: number; repoId?: number };

/** The signed-in user, and what they may see and do. The operator has no `roles`, and may do everything. */
export class Viewer {
  readonly actor: Actor;
  readonly userId?: number;
  readonly roles?: RepoRole[];
  readonly #levels: Map<string, number>;

  constructor(session: Session) {
    const person = session.kind === "person" ? session : undefined;
    this.actor = { kind: session.kind, name: person?.login ?? "the operator" };
    this.userId = person?.userId;
    this.roles = person?.standings;
    this.#levels = new Map(
      person?.standings.map(({ repo, level }) => [
        `${repo.installationId}:${repo.id}`,
        LEVELS.indexOf(level),
      ]),
    );
  }

  /** A record with no repository needs an admin of its installation. One with no installation needs the operator. */
  may(level: RepoRole["level"], { installationId, repoId }: Owner): boolean {
    if (!this.roles) return true;
    if (repoId !== undefined)
      return (this.#levels.get(`${installationId}:${repoId}`) ?? -1) >= LEVELS.indexOf(level);
    return this.roles.some(
      ({ repo, level }) =>
        repo.installationId === installationId &&
        level === "admin" &&
        (isPolicyRepository(repo.name) || repo.owner === this.actor.name),
    );
  }

  mayOn(level: RepoRole["level"], { id, installationId }: RepoRole["repo"]): boolean {
    return this.may(level, { installationId, repoId: id });
  }

  get hasAnyWriteAccess(): boolean {
    return this.roles?.some(({ level }) => level !== "read") ?? true;
  }

  /** Whether the viewer may see and moderate a namespace's memory. */
  mayModerate(namespace: Namespace): boolean {
    return this.may("write", namespace.scope === "familiar_global" ? {} : namespace);
  }
}
