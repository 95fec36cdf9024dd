// Recognises a message that plainly says stop. It must work with no model, since the harness may be stuck, or deaf to messages.

const VERBS = [
  "stop cancel abort halt",
  "stopp stoppen abbrechen aufhören", // German
  "arrête arrêtez arrêter annule annulez annuler", // French
  "para detente detén cancela cancelar pare parar cancele", // Spanish and Portuguese
  "fermati ferma annulla", // Italian
  "стоп остановись останови остановить отмена отмени прекрати", // Russian
].flatMap((words) => words.split(" "));

/** Words that change nothing about a stop. Any other makes it an instruction, as in "stop using tabs" and "don't stop". */
const FILLERS = [
  "please pls plz just now right immediately hey oh oops no wait sorry ok okay actually thanks can could would you",
  "this that it the your current all everything run runs job task work working on here",
  "bitte sofort jetzt das es alles s il te vous plaît tout ça por favor ya ahora esto todo agora isso per favore subito",
  "пожалуйста это всё 제발 지금",
].flatMap((words) => words.split(" "));

/** Japanese and Chinese put no spaces between words, and Korean attaches its endings. */
const UNSPACED =
  /^(?:请|請|作業を|実行を|これを)?(?:止め|とめ|やめ|中止|中断|停止|キャンセル|ストップ|取消|停下|停|중지|취소|멈춰|그만|중단)(?:し?て(?:ください|下さい)?|ろ|吧|任务|运行|해|해줘|해주세요|줘|주세요)?$/;

/** A longer message has more to say than a stop and its reason. */
const MAX_WORDS = 12;

/** Whether a short message starts by saying stop, as "stop", "please cancel this" and "Wait, stop. Wrong issue!" do. */
export function saysStop(text: string): boolean {
  const clauses = text
    .normalize("NFKC")
    .toLowerCase()
    .split(/[.!?,;\n—–。、]| - /)
    .map((clause): string[] => clause.match(/[\p{L}\p{N}]+/gu) ?? []);
  if (clauses.flat().length > MAX_WORDS) return false;
  // "Never mind, use spaces" takes back only the last message.
  if (
    /^never ?mind$/.test(
      clauses
        .flat()
        .filter((word) => !FILLERS.includes(word))
        .join(" "),
    )
  )
    return true;
  const first = clauses
    .map((words) => words.filter((word) => !FILLERS.includes(word)))
    .find((words) => words.length > 0);
  return first?.every((word) => VERBS.includes(word) || UNSPACED.test(word)) ?? false;
}
