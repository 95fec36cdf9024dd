import type { RepoRole } from "../github/people.ts";
import { isPolicyRepository } from "../policy/policy-file.ts";
import type { Actor } from "../run/request.ts";
import type { Namespace, Rank } from "../store/memory-records.ts";
import type { Session } from "../store/session.ts";

const LEVELS = ["read", "write", "admin"];

/**
 * What a record belongs to. Both ids must match, because a repository keeps its id when it is transferred to another
 * installation.
 */
export type Owner = { installationId?: number; repoId?: number };

/** The signed-in user, and what they may see and do. The operator has no `roles`, and may do everything. */
export class Viewer {
  readonly actor: Actor;
  readonly userId?: number;
  readonly roles?: RepoRole[];
  readonly #levels: Map<string, number>;
  readonly #administered: Set<number | undefined>;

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
    const governing = person?.standings.filter(
      ({ repo, level }) =>
        level === "admin" && (isPolicyRepository(repo.name) || repo.owner === person.login),
    );
    this.#administered = new Set(governing?.map(({ repo }) => repo.installationId));
  }

  /** A record with no repository needs an admin of its installation. One with no installation needs the operator. */
  may(level: RepoRole["level"], { installationId, repoId }: Owner): boolean {
    if (!this.roles) return true;
    if (repoId !== undefined)
      return (this.#levels.get(`${installationId}:${repoId}`) ?? -1) >= LEVELS.indexOf(level);
    return this.#administered.has(installationId);
  }

  mayOn(level: RepoRole["level"], { id, installationId }: RepoRole["repo"]): boolean {
    return this.may(level, { installationId, repoId: id });
  }

  get hasAnyWriteAccess(): boolean {
    return this.roles?.some(({ level }) => level !== "read") ?? true;
  }

  rankIn(namespace: Namespace): Rank {
    if (!this.roles) return "operator";
    return namespace.scope !== "familiar_global" && this.#administered.has(namespace.installationId)
      ? "admin"
      : "maintainer";
  }

  /** Whether the viewer may see and moderate a namespace's memory. */
  mayModerate(namespace: Namespace): boolean {
    return this.may("write", namespace.scope === "familiar_global" ? {} : namespace);
  }
}
