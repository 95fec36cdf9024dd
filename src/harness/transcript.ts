import { failure, failureWithLog, type LogEvent } from "../run/outcome.ts";
import { MAX_LINE_MB } from "../sandbox/output.ts";
import type { Exit } from "../sandbox/process.ts";
import { isRecord, parseJson } from "../text/json.ts";
import { crashResult, type HarnessEvent, type HarnessResult, type Launch } from "./driver.ts";

const MAX_TEXT_LENGTH = 1024 * 1024;

/**
 * Turns a harness's JSON output into log events and a final result. Its memory use is bounded, however much is
 * printed.
 */
export class Transcript {
  /** The id with which a later turn can resume the harness's conversation. */
  conversation?: string;
  readonly #read: NonNullable<Launch["read"]>;
  readonly #emit: (event: LogEvent) => void;
  #answer = "";
  /**
   * The message that is being streamed. It is emitted only when complete, so that a secret split across two parts is
   * still redacted.
   */
  #partialMessage = "";
  #end?: { error?: string };
  #unparsed = "";
  /** Set when a line was too long to parse and no message has followed. That line may have been the answer. */
  #mayLackAnswer = false;
  #hasEvents = false;
  #lastJson = "";

  constructor(read: NonNullable<Launch["read"]>, emit: (event: LogEvent) => void) {
    this.#read = read;
    this.#emit = emit;
  }

  addLine(line: string, isWhole: boolean): void {
    const json = isWhole && line.startsWith("{") ? parseJson(line) : undefined;
    if (isRecord(json)) {
      this.#lastJson = line;
      for (const event of this.#read(json)) this.#handle(event);
    } else if (!isWhole) {
      this.#finishMessage();
      this.#mayLackAnswer ||= !this.#end;
    } else if (this.#unparsed.length < MAX_TEXT_LENGTH) this.#unparsed += `${line}\n`;
  }

  /** The lines that were not JSON. */
  get unparsed(): string {
    return this.#unparsed;
  }

  /** The result according to the output. Call it once the harness has exited. */
  result(exit: Exit): HarnessResult {
    // A harness may print a single JSON document over several lines.
    const document = this.#end ? undefined : parseJson(this.#unparsed);
    if (isRecord(document)) for (const event of this.#read(document)) this.#handle(event);
    this.#finishMessage();

    if (this.#end?.error !== undefined) return failure("The harness reported an error.", this.#end.error);
    if (exit.code !== 0) return crashResult({ ...exit, output: exit.output || this.#unparsed });
    if (this.#mayLackAnswer)
      return failureWithLog(
        `The harness printed a line longer than the limit of ${MAX_LINE_MB} MB.`,
        exit.output,
      );
    if (this.#end) return { status: "done", text: this.#answer };
    if (this.#lastJson && !this.#hasEvents && this.#unparsed === "")
      return failureWithLog(
        "The harness printed no event that its driver knows. It may be another version.",
        this.#lastJson,
      );
    if (this.#unparsed.trim() === "" || /^\{"[^\n]*\n$/.test(this.#unparsed))
      return failureWithLog("The harness's output stopped before its end.", exit.output);
    return failureWithLog(
      "The harness's output is not the JSON that its driver reads.",
      this.#unparsed + exit.output,
    );
  }

  #handle(event: HarnessEvent): void {
    this.#hasEvents = true;
    if (event.type === "conversation") this.conversation = event.id;
    if (event.type === "text" && event.isPart) {
      if (this.#partialMessage.length < MAX_TEXT_LENGTH) this.#partialMessage += event.text;
      return;
    }

    this.#finishMessage();
    if (event.type === "text") this.#emitMessage(event.text);
    if (event.type === "result" && event.text.trim() !== "")
      this.#emit({ type: "result", text: event.text.trimEnd() });
    if (event.type === "end") this.#end = event;
    if (event.type === "usage")
      this.#emit({ type: "usage", text: `${event.input} tokens in, ${event.output} out` });
    if (event.type === "tool") {
      // Text before a tool call is not the final answer.
      this.#answer = "";
      this.#end = undefined;
      this.#emit({ type: "tool", text: describeCall(event) });
    }
  }

  #finishMessage(): void {
    if (this.#partialMessage !== "") this.#emitMessage(this.#partialMessage);
    this.#partialMessage = "";
  }

  #emitMessage(text: string): void {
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
