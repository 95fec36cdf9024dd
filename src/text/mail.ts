// A comment that was sent by email arrives with all that a mail program adds: the quoted notification, and a signature.
// GitHub folds that away, so it is not what the author is taken to have said.

/** GitHub writes each address of a mail as the first of these. The rest is in its notifications. */
const SIGN_OF_MAIL =
  /\*\*\*@\*\*\*\.\*\*\*|notifications@github\.com|@(no)?reply\.github\.com>|Reply to this email directly/;
const DEVICE_SIGNATURE =
  /^(Sent (from|with|via) (my |Mail|Outlook|Gmail|Yahoo|Proton|Superhuman)|Get Outlook for |Von meinem .* gesendet|Envoyé de mon |Enviado (desde mi|do meu) )/;
const DIVIDER = /^(-{2,} ?\p{L}[\p{L} ]{3,30}-{2,}|_{20,})$/u;
const HEADER = /^\*{0,2}(From|Von|De|Van|Da|Od|От|发件人|差出人) ?[:：]/;
const CLOSING = /^(thanks|thank you|cheers|best|regards|(best|kind|warm) (regards|wishes)|sincerely)[,.!]?$/i;
const FOOTER = /^(—\s*)?(Reply to this email directly|You are receiving this because)/;
const FENCE = /^ {0,3}(```|~~~)/;
const LONGEST_LINE = 300;

/** The author's own words. Any other text is returned as it is. This takes one pass, and parses no Markdown. */
export function withoutMailParts(text: string): string {
  const lines = text.split(/\r?\n/);
  const lastLine = lines.findLast((line) => line.trim() !== "") ?? "";
  const isMail =
    SIGN_OF_MAIL.test(text) ||
    DEVICE_SIGNATURE.test(lastLine.slice(0, LONGEST_LINE)) ||
    lines.includes("-- ");
  if (!isMail) return text;

  const kept: string[] = [];
  let isInFence = false;
  for (let index = 0; index < lines.length; index += 1) {
    const line = lines[index] ?? "";
    if (FENCE.test(line)) isInFence = !isInFence;
    const introLength = isInFence ? 0 : lengthOfIntro(lines, index);
    if (introLength > 0) {
      // The reply may be below the quote.
      const end = endOfQuote(lines, index + introLength);
      if (end === undefined) break;
      index = end - 1;
    } else if (!isInFence && startsTrailer(lines, index)) {
      break;
    } else {
      kept.push(line);
    }
  }
  if (kept.length === lines.length) return text;

  // "Thanks," and a name.
  const closing = kept.findLastIndex((line, index) => index > 0 && CLOSING.test(line.trim()));
  const isSignature =
    closing > 0 && kept.slice(closing + 1).every((line) => line.length < 60 && !/^\s*@|\?\s*$/.test(line));
  return (isSignature ? kept.slice(0, closing) : kept).join("\n").trim();
}

/** "On Monday, Cody <address> wrote:", in any language. It can be wrapped over two lines. */
function lengthOfIntro(lines: string[], index: number): number {
  const [first = "", second = ""] = lines.slice(index, index + 2);
  const isIntro = (text: string) =>
    text.length < LONGEST_LINE &&
    !/^\s*[>@]/.test(text) &&
    /\d/.test(text) &&
    SIGN_OF_MAIL.test(text) &&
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
    line === "-- " ||
    DEVICE_SIGNATURE.test(start) ||
    FOOTER.test(start) ||
    (start === "—" && FOOTER.test(next)) ||
    (HEADER.test(start) && SIGN_OF_MAIL.test(start)) ||
    (DIVIDER.test(start) && lines.slice(index + 1, index + 4).some((each) => HEADER.test(each)))
  );
}
