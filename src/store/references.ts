// The ways in which people name a repository or a thread in a search.

const REPOSITORY = String.raw`(?:https?://[^/\s]+/)?(?<repository>(?:[\w.-]+/)?[\w.-]+)`;
const WHOLE_REPOSITORY = new RegExp(`^${REPOSITORY}/?$`);
const THREAD = new RegExp(String.raw`^${REPOSITORY}(?:#|/issues/|/pull/)(?<number>\d+)(?:[/#?]\S*)?$`);

/** Reads `acme/app#7`, `app#7`, or the address of an issue or a pull request. */
export function readThreadReference(text: string): { repository: string; number: number } | undefined {
  const { repository, number } = THREAD.exec(text.trim())?.groups ?? {};
  return repository && number ? { repository, number: Number(number) } : undefined;
}

/** Reduces a repository's address to `owner/name`. Any name is returned in lower case. */
export function readRepositoryName(text: string): string {
  return (WHOLE_REPOSITORY.exec(text.trim())?.groups?.repository ?? text).toLowerCase();
}

/** Whether `typed` names the repository `owner/name`: in full, by its name alone, or by its address. */
export function namesRepository(typed: string, fullName: string): boolean {
  const full = fullName.toLowerCase();
  return [full, full.replace(/.*\//, "")].includes(readRepositoryName(typed));
}
