import { type DestinationStream, type Logger, pino } from "pino";
import type { Redact } from "../text/redactor.ts";
import { messageOf } from "./errors.ts";

export type Log = Logger;

/** JSON lines, redacted. Of an error only the message is kept: the rest can hold a whole request. */
export function createLog(level: string, redact: Redact, destination?: DestinationStream): Log {
  return pino({ level, serializers: { err: messageOf }, hooks: { streamWrite: redact } }, destination);
}
