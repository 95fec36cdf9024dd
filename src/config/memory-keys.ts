export const SCOPES = ["repo", "tenant_shared", "familiar_global"] as const;
export type Scope = (typeof SCOPES)[number];

/** A key starts with its scope's word, and then with the parts that say whose it is. */
const FORMS: Record<Scope, { word: string; ownerParts: number }> = {
  repo: { word: "repo", ownerParts: 2 },
  tenant_shared: { word: "tenant", ownerParts: 1 },
  familiar_global: { word: "familiar", ownerParts: 1 },
};

const MAX_PATH_LENGTH = 200;

/** ASCII only, so that no two keys can look the same and differ by more than letter case. */
const PART = /^[\w.:+-]*[\w+-]$/;

const FORM_HINT = "must start with repo/OWNER/NAME/, tenant/INSTALLATION/ or familiar/ID/";

export function scopeOf(key: string): Scope | undefined {
  const word = key.split("/", 1)[0]?.toLowerCase();
  return SCOPES.find((scope) => FORMS[scope].word === word);
}

/** `repo/acme/app/style/tabs` is the root `repo/acme/app/` and the path `style/tabs`. */
export function splitKey(key: string): { root: string; path: string } {
  const parts = key.split("/");
  const rootLength = 1 + FORMS[scopeOf(key) ?? "repo"].ownerParts;
  return { root: `${parts.slice(0, rootLength).join("/")}/`, path: parts.slice(rootLength).join("/") };
}

/** What is wrong with a key, if anything. */
export function keyFault(key: string): string | undefined {
  const { path } = splitKey(key);
  if (!scopeOf(key) || path === "") return `${FORM_HINT}, and go on with a name`;
  return key.endsWith("/") ? "must not end with /" : denialFault(key);
}

/** What is wrong with a denial, which is a key or a prefix that ends with `/`. */
export function denialFault(denial: string): string | undefined {
  if (!scopeOf(denial)) return FORM_HINT;
  if (denial.includes("*")) return "has no wildcards: end it with / to cover all that is under it";
  if (splitKey(denial).path.length > MAX_PATH_LENGTH)
    return `is longer than the limit of ${MAX_PATH_LENGTH} characters`;
  const parts = denial.replace(/\/$/, "").split("/");
  if (parts.every((part) => PART.test(part))) return undefined;
  return "may hold only letters, digits and _ - + . : between its slashes, and no part may end with . or :";
}

export function isSameKey(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

/** Whether a denial is that very key, or a prefix of it. */
export function covers(denial: string, key: string): boolean {
  return isSameKey(denial, denial.endsWith("/") ? key.slice(0, denial.length) : key);
}
