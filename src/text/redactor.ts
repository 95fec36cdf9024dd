export type Redact = (text: string) => string;

export const REDACTED = "[redacted]";

/** Below this length a configured secret is likely an ordinary word, such as a local model's `none`. */
const SHORTEST_SECRET = 8;

const CREDENTIAL_SHAPES = [
  // Newer installation tokens are long, and hold dots and dashes.
  /ghs_\d+_[\w.-]{19,}[\w-]/g,
  /gh[pousr]_[A-Za-z0-9]{20}\w*(?:[.-]+\w+)*/g,
  /github_pat_\w{22,}/g,
  /\bsk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,}/g,
  /\bsk-[A-Za-z0-9]{32,}/g,
  /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/g,
  /\bxox[abeprs]-\d[\w-]{10,}/g,
  /\bnpm_[A-Za-z0-9]{36}/g,
  /\bAIza[\w-]{35}/g,
  // A private key, also when it is quoted, escaped into JSON, or cut off before its last line.
  /-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:[\w\s+/=\\>:,]|-(?!-)){0,16000}?-----END [A-Z ]{0,30}PRIVATE KEY-----/g,
  /-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:(?:\s|\\[rn]){1,8}[A-Za-z0-9+/=]{20,})+/g,
];

/** Worth hiding, but too common in examples and test settings to hold a commit for. */
const PASSWORD_IN_URL = /(?<=:\/\/[^\s:/@"]{0,200}:)(?!\[redacted\])[^\s/@"]{1,2000}(?=@)/g;

export type FindSecrets = (text: string) => string[];

/** Removes this deployment's own secrets, and anything shaped like a well-known credential. */
export function createRedactor(secrets: string[]): Redact {
  const patterns = [...telling(secrets), ...CREDENTIAL_SHAPES, PASSWORD_IN_URL];
  return (text) => patterns.reduce<string>((rest, secret) => rest.replaceAll(secret, REDACTED), text);
}

export function createSecretFinder(secrets: string[]): FindSecrets {
  const known = telling(secrets);
  return (text) => [
    ...known.filter((secret) => text.includes(secret)),
    // AWS's documentation ends its keys so, and tests copy them.
    ...CREDENTIAL_SHAPES.flatMap((shape) => text.match(shape) ?? []).filter(
      (found) => !found.endsWith("EXAMPLE"),
    ),
  ];
}

/** The longest first, since one can hold another. */
function telling(secrets: string[]): string[] {
  return secrets.filter((secret) => secret.length >= SHORTEST_SECRET).sort((a, b) => b.length - a.length);
}

/** Redacts every string within plain data. */
export function redactData<T>(data: T, redact: Redact): T {
  return JSON.parse(JSON.stringify(data), (_, value) => (typeof value === "string" ? redact(value) : value));
}
