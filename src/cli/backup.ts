import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { ZodError } from "zod";
import { messageOf } from "../host/errors.ts";
import { scratchFolder } from "../host/folders.ts";
import { type BackupRecord, record, Tally } from "../store/backup/records.ts";
import { jsonLine } from "../text/json.ts";
import { count } from "../text/plain.ts";
import { type OperatorOptions, openOperatorContext } from "./operator-context.ts";
import { print } from "./output.ts";

const STANDARD_STREAM = "-";

export async function backup(file: string, options: OperatorOptions): Promise<void> {
  if (file === STANDARD_STREAM && process.stdout.isTTY)
    throw new Error("A backup is not for a terminal. Name a file, or send the output to one.");
  await using context = await openOperatorContext(options);
  const tally = new Tally();
  let damaged: string[] = [];
  async function* lines() {
    for await (const each of context.store.backUp()) {
      if (each.kind === "end") damaged = each.damaged ?? [];
      tally.add(each);
      yield jsonLine(each);
    }
  }
  const writeTo = (output: Writable) => pipeline(lines, createGzip(), output);

  if (file === STANDARD_STREAM) {
    await writeTo(process.stdout);
    console.error(`Backed up ${describe(tally.toJSON())}.`);
  } else {
    // A backup that fails, or lacks something, must not replace the last good one.
    const partial = `${file}.${randomUUID().slice(0, 8)}.partial`;
    try {
      await writeTo(createWriteStream(partial, { mode: 0o600, flush: true }));
      if (existsSync(file) && Object.values(tally.toJSON()).every((number) => number === 0))
        throw new Error(
          `The store is empty, so ${file} is left as it is. Check REDIS_URL or FAMILIARD_DATA_DIR.`,
        );
      const target = damaged.length > 0 && existsSync(file) ? `${file}.incomplete` : file;
      await rename(partial, target);
      print(options, tally, () => `Backed up ${describe(tally.toJSON())} to ${target}.`);
    } finally {
      await rm(partial, { force: true });
    }
  }
  if (damaged.length > 0) throw new Error(describeDamage(damaged));
}

function describeDamage(runIds: string[]): string {
  return `The backup lacks what was damaged or missing in the blob store, of the runs ${runIds.join(", ")}.`;
}

export async function restore(file: string, options: OperatorOptions): Promise<void> {
  // It is read twice: to check it, and to restore it.
  await using scratch = file === STANDARD_STREAM ? await scratchFolder(tmpdir()) : undefined;
  const path = scratch ? join(scratch.path, "backup") : file;
  if (scratch) await pipeline(process.stdin, createWriteStream(path, { mode: 0o600 }));

  await using context = await openOperatorContext(options, { mayCreateStore: true, isRestoring: true });
  const restored = await context.store.restore(() => recordsIn(path));
  print(options, restored, () => `Restored ${describe(restored)}, as of ${restored.at}.`);
  if (restored.damaged.length > 0) console.error(describeDamage(restored.damaged));
}

async function* recordsIn(path: string): AsyncGenerator<BackupRecord> {
  try {
    const input = createGunzip();
    // An error of either stream reaches the loop.
    pipeline(createReadStream(path), input).catch(() => {});
    for await (const line of createInterface({ input })) yield record.parse(JSON.parse(line));
  } catch (error) {
    const why =
      error instanceof SyntaxError || error instanceof ZodError
        ? "it holds something else"
        : messageOf(error);
    throw new Error(`That cannot be read as a backup of familiard's: ${why}.`);
  }
}

function describe({ runs, memories, auditEvents, blobs }: ReturnType<Tally["toJSON"]>): string {
  const entries = count(memories, "entry of memory", "entries of memory");
  return `${count(runs, "run")}, ${count(blobs, "blob")}, ${entries} and ${count(auditEvents, "audit event")}`;
}
