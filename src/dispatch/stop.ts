// Recognises a message that plainly says stop. It must work with no model, since the harness may be stuck, or deaf to messages.
// Whatever is less plain than this goes to the harness.

const anyOf = (words: string) => `(?:${words.split(", ").join("|")})`;

const WORK = anyOf("run, runs, job, task, work, issue, pr, pull request, request, review, one");
const OBJECT = `(?:this|that|it|everything|all|(?:this|that|the|your|all)(?: current)? ${WORK})`;

/** For each language: what may come before the verb, the verb, and what may follow it. Anything else makes it an instruction, as in "stop using tabs". */
const GRAMMARS = [
  {
    before:
      "please, pls, just, ok, okay, hey, oh, oops, no, wait, sorry, actually, can you, could you, would you, you can",
    verbs: "stop, cancel, abort, halt",
    after: `${OBJECT}, working, (?:working|work) on ${OBJECT}, what you (?:re|are) doing, please, pls, now, right now, for now, immediately, here, thanks`,
  },
  {
    before: "bitte, sofort",
    verbs: "stopp, stoppen, abbrechen, aufhören, hör(?: bitte| sofort)? auf",
    after: "bitte, sofort, jetzt",
  },
  {
    before: "s il (?:te|vous) plaît",
    verbs: "arrête[zr]?, annule[zr]?",
    after: "ça, tout, s il (?:te|vous) plaît",
  },
  { before: "por favor", verbs: "para, pare, parar", after: "ya, ahora, agora, por favor" },
  {
    before: "por favor",
    verbs: "detente, detén, cancelar?, cancele",
    after: "esto, todo, isso, ya, ahora, agora, por favor",
  },
  { before: "per favore", verbs: "fermati, annulla", after: "tutto, subito, per favore" },
  {
    before: "пожалуйста",
    verbs: "стоп, остановись, останови, остановить, отмена, отмени, прекрати",
    after: "это, всё, пожалуйста",
  },
];

/** Japanese and Chinese put no spaces between words, and Korean attaches its endings. */
const UNSPACED =
  /^(?:请|請|作業を|実行を|これを)?(?:止め|とめ|やめ|中止|中断|停止|キャンセル|ストップ|取消|停下|停|중지|취소|멈춰|그만|중단)(?:し?て(?:ください|下さい)?|ろ|吧|任务|运行|해|해줘|해 ?주세요|줘|주세요)?$/;

const STOPS = [
  ...GRAMMARS.map(
    ({ before, verbs, after }) =>
      new RegExp(`^(?:${anyOf(before)} ){0,4}${anyOf(verbs)}(?: ${anyOf(after)}){0,3}$`),
  ),
  UNSPACED,
];

/** The clauses that may come before a stop. After any other, it may be an item of a list, as in "add start, stop". */
const LEAD_IN =
  /^(wait|hold on|no|oh|oh no|oops|sorry|ok|okay|hey|please|actually|my bad|never ?mind|wrong \w+)$/;

/** Beside a stop, these mark a new instruction or a condition, and not a reason. */
const GOES_ON = /\b(instead|rather|use|try|then|but|first|until|after|before|when|once|if|otherwise)\b/;

/** A longer message has more to say than a stop and its reason. */
const MAX_WORDS = 40;

/** Whether a short message starts by saying stop, as in "please cancel this" and "Wrong issue, stop!". */
export function saysStop(text: string): boolean {
  const clauses = text
    .normalize("NFKC")
    .toLowerCase()
    .split(/[.!?,:;\n—–。、]| - /)
    .flatMap((clause) => clause.match(/[\p{L}\p{N}]+/gu)?.join(" ") ?? []);
  const whole = clauses.join(" ");
  if (whole.split(" ").length > MAX_WORDS || GOES_ON.test(whole)) return false;
  // "Never mind, make it blue" takes back only the last message.
  if (/^never ?mind$/.test(whole)) return true;
  const first = clauses.find((clause) => !LEAD_IN.test(clause)) ?? "";
  return STOPS.some((stop) => stop.test(first));
}
