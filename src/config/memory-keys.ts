// The syntax of memory keys, such as `repo/acme/app/style/tabs`.

export const SCOPES = ["repo", "tenant_shared", "familiar_global"] as const;
export type Scope = (typeof SCOPES)[number];

/** A key's root is its scope's `word`, followed by `ownerParts` segments that name its owner. */
const ROOT_FORMATS: Record<Scope, { word: string; ownerParts: number }> = {
  repo: { word: "repo", ownerParts: 2 },
  tenant_shared: { word: "tenant", ownerParts: 1 },
  familiar_global: { word: "familiar", ownerParts: 1 },
};

const MAX_PATH_LENGTH = 200;

/** The most characters in an entry's text. */
export const MAX_ENTRY_LENGTH = 2000;

/** A segment is ASCII only, so that two different keys cannot look alike. */
const SEGMENT = /^[\w.:+-]*[\w+-]$/;

const ROOT_HINT = "must start with repo/OWNER/NAME/, tenant/INSTALLATION/ or familiar/ID/";

export function scopeOf(key: string): Scope | undefined {
  const word = key.split("/", 1)[0]?.toLowerCase();
  return SCOPES.find((scope) => ROOT_FORMATS[scope].word === word);
}

/** Splits `repo/acme/app/style/tabs` into the root `repo/acme/app/` and the path `style/tabs`. */
export function splitKey(key: string): { root: string; path: string } {
  const parts = key.split("/");
  const rootLength = 1 + ROOT_FORMATS[scopeOf(key) ?? "repo"].ownerParts;
  return { root: `${parts.slice(0, rootLength).join("/")}/`, path: parts.slice(rootLength).join("/") };
}

/** Returns why a key is invalid, worded to follow "The key", or `undefined` if it is valid. */
export function keyProblem(key: string): string | undefined {
  const { path } = splitKey(key);
  if (!scopeOf(key) || path === "") return `${ROOT_HINT}, and go on with a name`;
  return key.endsWith("/") ? "must not end with /" : denialProblem(key);
}

/** Like `keyProblem`, for a denial. A denial may also be a prefix that ends with `/`. */
export function denialProblem(denial: string): string | undefined {
  if (!scopeOf(denial)) return ROOT_HINT;
  if (denial.includes("*")) return "has no wildcards: end it with / to cover all that is under it";
  if (splitKey(denial).path.length > MAX_PATH_LENGTH)
    return `is longer than the limit of ${MAX_PATH_LENGTH} characters`;
  const parts = denial.replace(/\/$/, "").split("/");
  if (parts.every((part) => SEGMENT.test(part))) return undefined;
  return "may hold only letters, digits and _ - + . : between its slashes, and no part may end with . or :";
}

export function isSameKey(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

/** Whether `denial` equals `key`, or ends with `/` and is a prefix of it. Letter case is ignored. */
export function covers(denial: string, key: string): boolean {
  return isSameKey(denial, denial.endsWith("/") ? key.slice(0, denial.length) : key);
}
