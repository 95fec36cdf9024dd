// A comment that was sent by email arrives with all that a mail program adds: the quoted notification, and a signature.
// GitHub folds that away, so it is not what the author is taken to have said.

/** GitHub writes each address of a mail as the first of these. The rest is in its notifications. */
const SIGN_OF_MAIL =
  /\*\*\*@\*\*\*\.\*\*\*|notifications@github\.com|@(no)?reply\.github\.com>|Reply to this email directly/;
const DEVICE_SIGNATURE =
  /^(Sent (from|with|via) (my (iP|Android|Galaxy|Samsung|Pixel|Black)|Mail|Outlook|Gmail|Yahoo|Proton|Superhuman)[\w .]{0,30}|Get Outlook for \w+(<\S+>)?|Von meinem [\w ]+ gesendet|(Envoyé de mon|Enviado (desde mi|do meu)) [\w ]{1,20})$/;
const DATE_OR_TIME = /\b20\d\d\b|\d[:./]\d\d/;
const DIVIDER = /^(-{2,} ?\p{L}[\p{L} ]{3,30}-{2,}|_{20,})$/u;
const HEADER = /^\*{0,2}(From|Von|De|Van|Da|Od|От|发件人|差出人) ?[:：]/;
const CLOSING = /^(thanks|thank you|cheers|best|regards|(best|kind|warm) (regards|wishes)|sincerely)[,.!]?$/i;
/** A word of a name, a company or a telephone number. */
const NAME = /^[\p{Lu}\d+(][\p{L}\d.,&()-]*$/u;
const FOOTER = /^(—\s*)?(Reply to this email directly|You are receiving this because)/;
const FENCE = /^ {0,3}(`{3,}|~{3,})/;
const LONGEST_LINE = 300;

/** The author's own words. Only a quoted notification shows that a text is a mail. This parses no Markdown. */
export function withoutMailParts(text: string): string {
  const lines = text.split(/\r?\n/);
  const own = SIGN_OF_MAIL.test(text) ? withoutNotification(lines) : lines;
  const isMail = own.length < lines.length;
  const signature = isMail ? own.indexOf("-- ") : -1;
  const kept = (signature === -1 ? own : own.slice(0, signature)).join("\n").trim().split("\n");
  const hasDevice = kept.length > 1 && DEVICE_SIGNATURE.test(kept.at(-1)?.trim() ?? "");
  if (!isMail && !hasDevice) return text;

  // A one-line reply also loses the name under it: a command must be the whole comment, and a base branch must come last.
  const [first = "", ...rest] = hasDevice ? kept.slice(0, -1) : kept;
  // After a greeting, a colon or a wrapped line, capitalised words are the message.
  const isWholeRequest = first.includes("@") && !/[,:]\s*$/.test(first) && !rest[0]?.trim();
  const isSigned = isWholeRequest && rest.every((line) => line.length < 60 && isPartOfSignature(line.trim()));
  return isSigned ? first : [first, ...rest].join("\n").trim();
}

function isPartOfSignature(line: string): boolean {
  return line === "" || CLOSING.test(line) || line.split(" ").every((word) => NAME.test(word));
}

function withoutNotification(lines: string[]): string[] {
  const kept: string[] = [];
  let fence: string | undefined;
  for (let index = 0; index < lines.length; index += 1) {
    const line = lines[index] ?? "";
    const marks = FENCE.exec(line)?.[1];
    if (marks && (!fence || marks.startsWith(fence))) fence = fence ? undefined : marks;
    const introLength = fence ? 0 : lengthOfIntro(lines, index);
    if (introLength > 0) {
      // The reply may be below the quote.
      const end = endOfQuote(lines, index + introLength);
      if (end === undefined) break;
      index = end - 1;
    } else if (!fence && startsTrailer(lines, index)) {
      break;
    } else {
      kept.push(line);
    }
  }
  return kept;
}

/** "On Monday, Cody <address> wrote:", in any language. It can be wrapped over two lines, and Apple Mail quotes it. */
function lengthOfIntro(lines: string[], index: number): number {
  const [first = "", second = ""] = lines.slice(index, index + 2);
  const isIntro = (text: string) =>
    text.length < LONGEST_LINE &&
    !/^\s*@|`/.test(text) &&
    DATE_OR_TIME.test(text) &&
    /(\*\*\*@\*\*\*\.\*\*\*|github\.com>)/.test(text) &&
    /([:：]|wrote -+)\s*$/.test(text);
  if (isIntro(first)) return 1;
  return first !== "" && !isIntro(second) && isIntro(`${first} ${second}`) ? 2 : 0;
}

/** Where a quote that starts at `from` ends. A mail that is quoted without ">" has no end. */
function endOfQuote(lines: string[], from: number): number | undefined {
  let end = from;
  while (end < lines.length && /^(>|\s*$)/.test(lines[end] ?? "")) end += 1;
  return lines.slice(from, end).some((line) => line.startsWith(">")) ? end : undefined;
}

function startsTrailer(lines: string[], index: number): boolean {
  const line = lines[index] ?? "";
  const start = line.slice(0, LONGEST_LINE).trim();
  const next = lines[index + 1] ?? "";
  return (
    FOOTER.test(start) ||
    (start === "—" && FOOTER.test(next)) ||
    (HEADER.test(start) && SIGN_OF_MAIL.test(start)) ||
    (DIVIDER.test(start) && lines.slice(index + 1, index + 4).some((each) => HEADER.test(each)))
  );
}
