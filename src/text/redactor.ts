import { withoutTerminalCodes } from "./plain.ts";
import { findCode } from "./sanitize.ts";

/** Returns the text with `REDACTED` in place of each secret. */
export type Redact = (text: string) => string;

export const REDACTED = "[redacted]";

/** Below this length a configured secret is likely an ordinary word, such as a local model's `none`. */
const MIN_SECRET_LENGTH = 8;

/** Matches a short prefix only at the start of a word, so "task-" is no "sk-". A word also starts after `\n` or `%20`. */
function atWordStart(prefix: string, rest: RegExp): RegExp {
  return new RegExp(
    String.raw`${prefix}(?<=(?:^|[^A-Za-z\d]|\\[nrt]|%[\dA-Fa-f]{2})${prefix})${rest.source}`,
    "g",
  );
}

const CREDENTIAL_PATTERNS = [
  // Newer installation tokens are long, and hold dots and dashes.
  /ghs_\d+_[\w.-]{19,}[\w-]/g,
  /gh[pousr]_[A-Za-z0-9]{20}\w*(?:[.-]+\w+)*/g,
  /github_pat_\w{22,}/g,
  /glpat-[\w-]{20,}/g,
  /pypi-AgE[\w-]{50,}/g,
  atWordStart("sk-", /(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{32,})/),
  atWordStart("[sr]k_live_", /[A-Za-z0-9]{24,}/),
  atWordStart("A[KS]IA", /[A-Z0-9]{16}\b/),
  atWordStart("xox", /[abeprs]-\d[\w-]{10,}/),
  atWordStart("npm_", /[A-Za-z0-9]{36}/),
  atWordStart("AIza", /[\w-]{35}/),
  // A private key, also when it is quoted, escaped into JSON, or cut off before its last line.
  /-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:[\w\s+/=\\>:,]|-(?!-)){0,16000}?-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----/g,
  /-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:(?:\s|\\[rn]){1,8}[A-Za-z0-9+/=]{20,})+/g,
];

/**
 * The password in "https://user:password@host", unless it is a variable or a port. It is redacted from text, but is too
 * common in examples and test settings to stop a commit.
 */
const PASSWORD_IN_URL =
  /(?<=:\/\/[^\s:/@"]{0,200}:)(?!\[redacted\]|\$[{(A-Z]|[<{]|\d+[?#])[^\s/@"]{1,2000}(?=@)/g;

/** NUL is among them, because UTF-16 that is read as UTF-8 has one beside each ASCII character. */
const INVISIBLE = /[\p{Default_Ignorable_Code_Point}\0]/gu;

/** Finds the secrets in a file's bytes, whether its text is UTF-8, UTF-16 or UTF-32. */
export type FindSecrets = (bytes: Buffer) => string[];

/** For what people ask of a harness, whose code must arrive as it was written. `code` takes a text that is all code. */
export type RequestRedactor = { markdown: Redact; code: Redact };

/** Removes this deployment's own secrets, and anything shaped like a well-known credential. */
export function createRedactor(secrets: string[]): Redact {
  const patterns = [...searchableSecrets(secrets), ...CREDENTIAL_PATTERNS, PASSWORD_IN_URL];
  return alsoWhenSplit((text) =>
    patterns.reduce<string>((rest, pattern) => rest.replaceAll(pattern, REDACTED), text),
  );
}

/** In code, it removes only what the gate would take for a secret. A test database's password and a made-up key stay. */
export function createRequestRedactor(secrets: string[]): RequestRedactor {
  const code = alsoWhenSplit((text) =>
    CREDENTIAL_PATTERNS.reduce(
      (rest, pattern) => rest.replaceAll(pattern, (found) => (isPlaceholder(found) ? found : REDACTED)),
      searchableSecrets(secrets).reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text),
    ),
  );
  const markdown = (text: string) => {
    const rest = code(text);
    const isInCode = findCode(rest, PASSWORD_IN_URL);
    return rest.replaceAll(PASSWORD_IN_URL, (password, index) => (isInCode(index) ? password : REDACTED));
  };
  return { markdown, code };
}

function alsoWhenSplit(replace: Redact): Redact {
  return (text) => {
    // Removing a NUL can join a secret to the word before it, so text that has one is first searched as it is.
    const firstPass = text.includes("\0") ? replace(text) : text;
    // A secret that is split by colour codes or invisible characters is whole again when it is shown.
    const shown = withoutTerminalCodes(firstPass).replace(INVISIBLE, "");
    const redacted = replace(shown);
    if (shown === text || redacted !== shown) return redacted;
    // That revealed no secret, so the text keeps its colours and invisible characters.
    return replace(text);
  };
}

/** Finds this deployment's own secrets, and well-known credentials that are not placeholders. */
export function createSecretFinder(secrets: string[]): FindSecrets {
  const encodings = (secret: string) => {
    const utf16 = Buffer.from(secret, "utf16le");
    return [Buffer.from(secret), utf16, Buffer.from(utf16).swap16()];
  };
  const known = searchableSecrets(secrets).map((secret) => ({
    secret,
    forms: encodings(secret).map(withoutNuls),
  }));
  return (bytes) => {
    const joined = withoutNuls(bytes);
    // Without its NULs, a token in a binary file can look like the end of the word before it.
    const views = joined.length === bytes.length ? [joined] : [joined, bytes.toString("latin1")];
    const ownSecrets = known.filter(({ forms }) => forms.some((form) => joined.includes(form)));
    const credentials = views.flatMap((view) =>
      CREDENTIAL_PATTERNS.flatMap((pattern) => view.match(pattern) ?? []),
    );
    return [
      ...ownSecrets.map(({ secret }) => secret),
      ...credentials.filter((found) => !isPlaceholder(found)),
    ];
  };
}

/** One character for each byte but NUL. ASCII text then reads the same in UTF-8, UTF-16 and UTF-32. */
function withoutNuls(bytes: Buffer): string {
  return bytes.includes(0)
    ? Buffer.from(bytes.filter((byte) => byte !== 0)).toString("latin1")
    : bytes.toString("latin1");
}

/** Whether a match is a made-up credential, as in documentation or `.env.example`. */
function isPlaceholder(found: string): boolean {
  return found.startsWith("-----")
    ? !/[A-Za-z0-9+/]{40}/.test(found)
    : /EXAMPLE$|([x0])\1{9}|[_-]your[_-]/i.test(found);
}

/** The secrets that are long enough to search for. The longest comes first, since one can contain another. */
function searchableSecrets(secrets: string[]): string[] {
  return secrets.filter((secret) => secret.length >= MIN_SECRET_LENGTH).sort((a, b) => b.length - a.length);
}

/** Redacts every string within plain data. */
export function redactData<T>(data: T, redact: Redact): T {
  return JSON.parse(JSON.stringify(data), (_, value) => (typeof value === "string" ? redact(value) : value));
}
