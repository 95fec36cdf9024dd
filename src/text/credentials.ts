// Finds what is shaped like a well-known credential: by secretlint's recommended rules, and by patterns for what they lack.

import { rules } from "@secretlint/secretlint-rule-preset-recommend";
import type { SecretLintRuleContext, SecretLintSourceCode } from "@secretlint/types";

/** The offsets at which a credential starts and ends. */
export type Span = readonly [start: number, end: number];

/**
 * - `filter-comments` would let a harness switch the search off with a comment.
 * - `gcp` reads files from the disk. What it finds in JSON is a private key.
 * - `aws` reports the wrong offsets, and misses a key that ends with `/` or `+`.
 * - The other two find passwords in URLs, which the redactor treats apart.
 */
const RULES_LEFT_OUT = /-(filter-comments|gcp|aws|basicauth|database-connection-string)$/;

/** Shorter matches are names such as `SG.icons.add`. */
const MIN_LENGTH = 20;

/** Every credential has such a run of characters, and most texts have none. */
const LONG_WORD = /[\w+/.-]{20}/;

/** secretlint takes a token after a letter for the end of a word. These are not letters: `\n`, `%2C`, and a binary file's bytes. */
const NOT_A_LETTER = /\\[nrt]|%[\dA-Fa-f]{2}|[^\0-\x7f]/g;

/** Matches a short prefix only at the start of a word, so "task-" is no "sk-". A word also starts after `\n` or `%20`. */
function atWordStart(prefix: string, rest: RegExp): RegExp {
  return new RegExp(
    String.raw`${prefix}(?<=(?:^|[^A-Za-z\d]|\\[nrt]|%[\dA-Fa-f]{2})${prefix})${rest.source}`,
    "g",
  );
}

/** A pattern with a group finds the name of a setting too. The group is the credential, and ends the match. */
const MORE_PATTERNS = [
  // secretlint knows only today's lengths of these, and GitHub has said that they will change.
  /ghs_\d+_[\w.-]{19,}[\w-]/g,
  /gh[pousr]_[A-Za-z0-9]{20}\w*(?:[.-]+\w+)*/g,
  /github_pat_\w{22,}/g,
  // GitLab's tokens for runners, deployments and the rest. A routable one has dots.
  atWordStart("gl", /(?:pat|rtr?|dt|ptt|cbt|ft|imt|oas|soat|ffct|agent)-[\w-]{20,}(?:\.\w+){0,2}/),
  /pypi-AgE[\w-]{50,}/g,
  // Anthropic, OpenAI, OpenRouter and xAI.
  atWordStart("sk-", /(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{32,})/),
  atWordStart("xai-", /[A-Za-z0-9]{60,}/),
  // Stripe.
  atWordStart("[sr]k_live_", /[A-Za-z0-9]{24,}/),
  atWordStart("whsec_", /[A-Za-z0-9+/]{24,}={0,2}/),
  // AWS's key ids.
  atWordStart("A[KS]IA", /[A-Z0-9]{16}\b/),
  // Slack.
  atWordStart("xapp-", /\d-[\w-]{30,}/),
  atWordStart("xox", /[abeprs](?:\.xox[bp])?-\d[\w-]{10,}/),
  /https:\/\/hooks\.slack\.com\/(?:workflows|triggers)\/[\w/]{40,}/g,
  // Google.
  atWordStart("AIza", /[\w-]{35}/),
  atWordStart("GOCSPX-", /[\w-]{24,}/),
  atWordStart(String.raw`ya29\.`, /(?:[a-z]\.)?[\w-]{30,}(?:\.[\w-]+)*/),
  // Azure: keys in connection strings, Entra's client secrets, and the newer keys of all its services.
  /(?:Account|SharedAccess)Key=([A-Za-z0-9+/]{43,86}={1,2})/g,
  /[\w~.-]{3}\dQ~[\w~.-]{31,34}/g,
  /\b[A-Za-z0-9]{52}JQQJ99[A-Za-z0-9]{26}\b/g,
  // Vault's root tokens are shorter than those that secretlint knows.
  atWordStart(String.raw`hv[sbr]\.`, /[A-Za-z0-9]{24}[\w-]*/),
  // A private key, also when it is encrypted, quoted, escaped into JSON, or cut off before its last line.
  /-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:[\w\s+/=\\>:,]|-(?!-)){0,16000}?-----END [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----/g,
  /-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:(?:\s|\\[rn]){1,8}[A-Za-z0-9+/=]{20,})+/g,
];

/** An AWS secret key has no prefix. It is known by its length, and by a name shortly before it. */
const AWS_SECRET_KEY =
  /secret[_ -]?(?:access[_ -]?)?key[\s\S]{1,60}?(?<![\w/+])([A-Za-z0-9/+]{40})(?![\w/+=])/gi;

/** Unlike a commit's id, or most paths. */
const isMixed = (text: string) => [/[a-z]/, /[A-Z]/, /[\d+]/].every((kind) => kind.test(text));

/** Such as `npm_config_sharp_libvips_local_prebuilds`, which starts as a token does. */
const NAME_IN_WORDS = /^[a-z]+(?:[-_][a-z]{1,15}){3,}$/;

/** In order. Those that overlap are joined. */
export function findCredentials(text: string): Span[] {
  if (!LONG_WORD.test(text) && !text.includes("PRIVATE KEY")) return [];
  const spans = [
    ...runSecretlint(text),
    ...MORE_PATTERNS.flatMap((pattern) => spansOf(pattern, text)),
    ...spansOf(AWS_SECRET_KEY, text).filter((span) => isMixed(text.slice(...span))),
  ].filter((span) => !NAME_IN_WORDS.test(text.slice(...span)));

  const joined: Span[] = [];
  for (const [start, end] of spans.sort(([a], [b]) => a - b)) {
    const last = joined.at(-1);
    if (last && start < last[1]) joined[joined.length - 1] = [last[0], Math.max(last[1], end)];
    else joined.push([start, end]);
  }
  return joined;
}

function spansOf(pattern: RegExp, text: string): Span[] {
  return Array.from(text.matchAll(pattern), ({ 0: whole, 1: credential = whole, index }) => {
    const end = index + whole.length;
    return [end - credential.length, end];
  });
}

/** secretlint's engine is asynchronous, and a log's lines cannot wait. Its rules are not, so they are called directly. */
function runSecretlint(text: string): Span[] {
  const spans: Span[] = [];
  const context: SecretLintRuleContext = {
    sharedOptions: {},
    createTranslator: () => (id, data) => ({ message: "", messageId: String(id), data }),
    report: ({ range }) => void spans.push(range),
    ignore: () => {},
  };
  // These rules read nothing else of a source.
  const source = { content: text.replace(NOT_A_LETTER, (found) => " ".repeat(found.length)) };
  for (const rule of rules.filter(({ meta }) => !RULES_LEFT_OUT.test(meta.id)))
    void rule.create(context, {}).file?.(source as SecretLintSourceCode);
  return spans.filter(([start, end]) => end - start >= MIN_LENGTH);
}

const PLACEHOLDER = /EXAMPLE(KEY)?$|x{8}|0{10}|[_-]your[_-]|\/T[x0]+\/B[x0]+\//i;

/** The starts of the fixed keys that Microsoft publishes for its emulators of Azure Storage and Cosmos DB. */
const EMULATOR_KEY = /^(Eby8vdM02xNO|C2y6yDjf5\/R)/;

const isPrivateKey = (credential: string) => credential.startsWith("-----");

/** Whether a match is no credential at all, but stands for one, as in documentation or `.env.example`. */
export function isPlaceholder(credential: string): boolean {
  return isPrivateKey(credential)
    ? !/[A-Za-z0-9+/]{40}/.test(credential)
    : PLACEHOLDER.test(credential) || EMULATOR_KEY.test(credential);
}

const DUMMY_WORD = /dummy|example|fake|mock|placeholder|sample|secret|test|token/i;
const COUNTING = /abcdef|123456/i;

/** Half of the triples of characters in a random text are not repeats, whatever its alphabet. */
function isRepetitive(text: string): boolean {
  const triples = Array.from(text.slice(2), (_, index) => text.slice(index, index + 3));
  return new Set(triples).size < triples.length / 2;
}

/** Whether a person plainly typed it: it has a word such as `fake`, it counts, or it repeats itself. */
export function looksMadeUp(credential: string): boolean {
  // A private key is long enough to hold a short word by chance.
  if (isPrivateKey(credential)) return isRepetitive(credential);
  return DUMMY_WORD.test(credential) || COUNTING.test(credential) || isRepetitive(credential);
}
