/** A repository, by the name that it had when we heard of it. Its id survives a rename. */
export type Repo = { id: number; installationId: number; owner: string; name: string; isPrivate: boolean };

/** An issue or a pull request, as it stood when something happened on it. */
export type Thread = {
  repo: Repo;
  kind: "issue" | "pull_request";
  number: number;
  title: string;
  body: string;
  isOpen: boolean;
  author: Author;
};

/** A deleted account is null. */
export type Author = { login: string; isBot: boolean } | null;

/** A review's comment on a line of the diff. */
export type InlineComment = {
  id: number;
  /** The first comment of its review thread, which a reply must name. */
  rootId: number;
  body: string;
  path: string;
  line: number | null;
  diffHunk: string;
};

/** Names a thread in the store. */
export function threadKey({ repo, number }: Pick<Thread, "repo" | "number">): string {
  return `${repo.id}:${number}`;
}

/** Names a repository for people: `acme/app`. */
export function repoName({ owner, name }: Repo): string {
  return `${owner}/${name}`;
}

/** Names a thread for people: `acme/app#7`. */
export function threadName({ repo, number }: Thread): string {
  return `${repoName(repo)}#${number}`;
}
