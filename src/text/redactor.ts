import { findCredentials, isPlaceholder, looksMadeUp } from "./credentials.ts";
import { findCode } from "./find-code.ts";
import { withoutTerminalCodes } from "./plain.ts";

/** Returns the text with `REDACTED` in place of each secret. */
export type Redact = (text: string) => string;

export const REDACTED = "[redacted]";

/** Below this length a configured secret is likely an ordinary word, such as a local model's `none`. */
const MIN_SECRET_LENGTH = 8;

/**
 * The password in "https://user:password@host", unless it is a variable or a port. It is redacted from text, but is too
 * common in examples and test settings to stop a commit.
 */
const PASSWORD_IN_URL =
  /(?<=:\/\/[^\s:/@"]{0,200}:)(?!\[redacted\]|\$[{(A-Z]|[<{]|\d+[?#])[^\s/@"]{1,2000}(?=@)/g;

/** NUL is among them, because UTF-16 that is read as UTF-8 has one beside each ASCII character. */
const INVISIBLE = /[\p{Default_Ignorable_Code_Point}\0]/gu;

/** Finds the secrets in a file's bytes, whether its text is UTF-8, UTF-16 or UTF-32. */
export type FindSecrets = (bytes: Buffer) => Secret[];

/** One of the deployment's own secrets never `looksMadeUp`. */
export type Secret = { text: string; looksMadeUp: boolean };

/** For what people ask of a harness, whose code must arrive as it was written. `code` takes a text that is all code. */
export type RequestRedactor = { markdown: Redact; code: Redact };

/** Removes this deployment's own secrets, and anything shaped like a well-known credential. */
export function createRedactor(secrets: string[]): Redact {
  const withoutSecrets = secretRemover(secrets, () => false);
  return alsoWhenSplit((text) => withoutSecrets(text).replaceAll(PASSWORD_IN_URL, REDACTED));
}

/** In code, it removes only what the gate would take for a secret. A test database's password and a made-up key stay. */
export function createRequestRedactor(secrets: string[]): RequestRedactor {
  const code = alsoWhenSplit(secretRemover(secrets, isPlaceholder));
  const markdown = (text: string) => {
    const rest = code(text);
    const isInCode = findCode(rest, PASSWORD_IN_URL);
    return rest.replaceAll(PASSWORD_IN_URL, (password, index) => (isInCode(index) ? password : REDACTED));
  };
  return { markdown, code };
}

function secretRemover(secrets: string[], mayStay: (credential: string) => boolean): Redact {
  const own = searchableSecrets(secrets);
  return (given) => {
    const text = own.reduce((rest, secret) => rest.replaceAll(secret, REDACTED), given);
    const spans = findCredentials(text).filter((span) => !mayStay(text.slice(...span)));
    const before = spans.map(([start], index) => text.slice(spans[index - 1]?.[1], start));
    return [...before, text.slice(spans.at(-1)?.[1])].join(REDACTED);
  };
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
    const credentials = views.flatMap((view) => findCredentials(view).map((span) => view.slice(...span)));
    return [
      ...ownSecrets.map(({ secret }) => ({ text: secret, looksMadeUp: false })),
      ...credentials
        .filter((text) => !isPlaceholder(text))
        .map((text) => ({ text, looksMadeUp: looksMadeUp(text) })),
    ];
  };
}

/** One character for each byte but NUL. ASCII text then reads the same in UTF-8, UTF-16 and UTF-32. */
function withoutNuls(bytes: Buffer): string {
  return bytes.includes(0)
    ? Buffer.from(bytes.filter((byte) => byte !== 0)).toString("latin1")
    : bytes.toString("latin1");
}

/** The secrets that are long enough to search for. The longest comes first, since one can contain another. */
function searchableSecrets(secrets: string[]): string[] {
  return secrets.filter((secret) => secret.length >= MIN_SECRET_LENGTH).sort((a, b) => b.length - a.length);
}

/** Redacts every string within plain data. */
export function redactData<T>(data: T, redact: Redact): T {
  return JSON.parse(JSON.stringify(data), (_, value) => (typeof value === "string" ? redact(value) : value));
}
