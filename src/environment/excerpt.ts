const START_KEPT = 3000;
const END_KEPT = 9000;

const OMISSION = "[…]";

/** The start and the end of a command's output. Some programs say what went wrong first, and then print their usage. */
export class Excerpt {
  #start = "";
  #end = "";
  #isCut = false;

  add(text: string): void {
    const room = START_KEPT - this.#start.length;
    this.#start += text.slice(0, room);
    const end = this.#end + text.slice(room);
    this.#isCut ||= end.length > END_KEPT;
    this.#end = end.slice(-END_KEPT);
  }

  lastWholeLine(): string {
    return (
      (this.#isCut ? this.#end : this.#start + this.#end)
        .split("\n")
        .slice(this.#isCut ? 1 : 0, -1)
        .findLast((line) => line.trim()) ?? ""
    );
  }

  /** Both parts are cut between lines or words, since half of a secret would not be redacted. */
  toString(): string {
    if (!this.#isCut) return (this.#start + this.#end).trimEnd();
    const lastBreak = Math.max(this.#start.lastIndexOf("\n"), 0) || this.#start.lastIndexOf(" ");
    const start = this.#start.slice(0, Math.max(lastBreak, 0));
    return [start, OMISSION, this.#end.replace(/^\S*.{0,500}\n?/, "")].join("\n").trim();
  }
}
