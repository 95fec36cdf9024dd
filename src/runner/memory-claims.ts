import { z } from "zod";
import { messageOf } from "../host/errors.ts";
import { count } from "../memory/wording.ts";
import type { MemoryClaims } from "../store/run.ts";

// Read leniently, since a slip here must not cost a run its work. Its own `approval` is not read at all.
const list = z.array(z.unknown()).nullish();
const activity = z.object({ proposed: list, read: list }).nullish();
const proposal = z.object({ key: z.string(), summary: z.string(), scope: z.string().nullish() });
const reading = z.object({ id: z.string() });

/** What a harness says about memory, in its result's `memory_used` and in `report.json`. */
export async function readMemoryClaims(
  memoryUsed: unknown,
  readOut: (name: string) => Promise<string | undefined>,
): Promise<MemoryClaims> {
  const faults: string[] = [];
  const understand = (name: string, value: unknown) => {
    const { data, error } = activity.safeParse(value);
    if (error) faults.push(`Ignored \`${name}\`: it is not an object with lists in it.`);
    return data ?? {};
  };

  let report: unknown;
  try {
    report = JSON.parse((await readOut("report.json")) ?? "{}");
  } catch (error) {
    faults.push(
      `Ignored \`report.json\`: ${error instanceof SyntaxError ? "it is not JSON" : messageOf(error)}.`,
    );
  }

  const parts = [understand("memory_used", memoryUsed), understand("report.json", report)];
  const offered = parts.flatMap(({ proposed }) => proposed ?? []);
  const proposed = offered
    .flatMap((item) => proposal.safeParse(item).data ?? [])
    .map(({ key, summary, scope }) => ({ key, text: summary, scope: scope ?? undefined }));
  const malformed = offered.length - proposed.length;
  if (malformed > 0)
    faults.push(`Dropped ${count(malformed, "proposal")} without a \`key\` and a \`summary\`.`);

  const read = parts
    .flatMap(({ read }) => read ?? [])
    .flatMap((item) => reading.safeParse(item).data?.id ?? []);
  return { proposed, read, faults };
}
