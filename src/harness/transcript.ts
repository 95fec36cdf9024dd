import { failure, type RunEvent } from "../run/outcome.ts";
import { MAX_LINE_MB } from "../sandbox/output.ts";
import type { Exit } from "../sandbox/process.ts";
import { isRecord, parseJson } from "../text/json.ts";
import { type Claim, crash, type HarnessEvent, type Launch } from "./driver.ts";

const TEXT_KEPT = 1024 * 1024;

/** Follows a harness's output as events. It holds its latest message and little else, however much is printed. */
export class Transcript {
  readonly #read: NonNullable<Launch["read"]>;
  readonly #emit: (event: RunEvent) => void;
  #answer = "";
  /** A message that is still arriving. It is told whole, so that a secret cannot slip through in two halves. */
  #parts = "";
  #end?: { error?: string };
  #stray = "";
  /** A line was too long to read, and no message has come since: it may have been the answer. */
  #mayLackAnswer = false;
  #hasEvents = false;
  #lastJson = "";

  constructor(read: NonNullable<Launch["read"]>, emit: (event: RunEvent) => void) {
    this.#read = read;
    this.#emit = emit;
  }

  hear(line: string, isWhole: boolean): void {
    const json = isWhole && line.startsWith("{") ? parseJson(line) : undefined;
    if (isRecord(json)) {
      this.#lastJson = line;
      for (const event of this.#read(json)) this.#note(event);
    } else if (!isWhole) {
      this.#finishMessage();
      this.#mayLackAnswer ||= !this.#end;
    } else if (this.#stray.length < TEXT_KEPT) this.#stray += `${line}\n`;
  }

  /** What the output says of the run, now that it has ended. */
  claim(exit: Exit): Claim {
    // One document can be spread over many lines.
    const document = this.#end ? undefined : parseJson(this.#stray);
    if (isRecord(document)) for (const event of this.#read(document)) this.#note(event);
    this.#finishMessage();

    if (this.#end?.error !== undefined) return failure("The harness reported an error.", this.#end.error);
    if (exit.code !== 0) return crash({ ...exit, output: exit.output || this.#stray });
    if (this.#mayLackAnswer)
      return failure(`The harness printed a line longer than the limit of ${MAX_LINE_MB} MB.`, exit.output);
    if (this.#end) return { status: "done", text: this.#answer };
    if (this.#lastJson && !this.#hasEvents && this.#stray === "")
      return failure(
        "The harness printed no event that its driver knows. It may be another version.",
        this.#lastJson,
      );
    if (this.#stray.trim() === "" || /^\{"[^\n]*\n$/.test(this.#stray))
      return failure("The harness's output stopped before its end.", exit.output);
    return failure("The harness's output is not the JSON that its driver reads.", this.#stray + exit.output);
  }

  #note(event: HarnessEvent): void {
    this.#hasEvents = true;
    if (event.type === "text" && event.isPart) {
      if (this.#parts.length < TEXT_KEPT) this.#parts += event.text;
      return;
    }

    this.#finishMessage();
    if (event.type === "text") this.#say(event.text);
    if (event.type === "end") this.#end = event;
    if (event.type === "usage")
      this.#emit({ type: "usage", text: `${event.input} tokens in, ${event.output} out` });
    if (event.type === "tool") {
      // What came before a tool call was not the answer.
      this.#answer = "";
      this.#end = undefined;
      this.#emit({ type: "tool", text: describeCall(event) });
    }
  }

  #finishMessage(): void {
    if (this.#parts !== "") this.#say(this.#parts);
    this.#parts = "";
  }

  #say(text: string): void {
    this.#answer = text.trim();
    this.#mayLackAnswer = false;
    this.#emit({ type: "text", text: this.#answer });
  }
}

function describeCall({ name, input }: { name: string; input?: unknown }): string {
  const subject = isRecord(input)
    ? (input.command ?? input.file_path ?? input.path ?? JSON.stringify(input))
    : input;
  return typeof subject === "string" && subject !== "" ? `${name}: ${subject}` : name;
}
