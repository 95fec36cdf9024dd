import { inlineCode } from "../text/markdown.ts";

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
  /** The last line, or null for a comment on the whole file. */
  line: number | null;
  diffHunk: string;
  startLine?: number;
  /** `LEFT` is the file before the change. */
  side?: string;
  startSide?: string;
  /** The commit that the lines are counted in. With `isOutdated`, they have changed since. */
  commit?: string;
  isOutdated?: boolean;
};

/** All that GitHub says of where a comment is, such as "`a.js`, lines 4 to 7". */
export function describePlace({
  path,
  line,
  startLine,
  side,
  startSide = side,
  commit,
  isOutdated,
}: InlineComment): string {
  if (line === null) return `the whole of ${inlineCode(path)}`;
  const where = (which?: string) => (which === "LEFT" ? " before the change" : "");
  const isRange = startLine !== undefined && (startLine !== line || startSide !== side);
  const first = startSide === side ? startLine : `${startLine}${where(startSide)}`;
  const lines = `${isRange ? `lines ${first} to ${line}` : `line ${line}`}${where(side)}`;
  const when = commit ? `, as of commit ${commit.slice(0, 12)}` : "";
  return `${inlineCode(path)}, ${lines}${when}${isOutdated ? " (that code has changed since)" : ""}`;
}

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
