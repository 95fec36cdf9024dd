import { type DestinationStream, type Logger, pino } from "pino";
import type { Redact } from "../text/redactor.ts";
import { messageOf } from "./errors.ts";

export type Log = Logger;

/**
 * A logger of redacted JSON lines. Only an error's message is logged, because its other fields can hold a whole
 * request.
 */
export function createLog(level: string, redact: Redact, destination?: DestinationStream): Log {
  return pino({ level, serializers: { err: messageOf }, hooks: { streamWrite: redact } }, destination);
}
