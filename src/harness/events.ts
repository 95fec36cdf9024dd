// Helpers with which a driver translates lines of JSON output into events.

import { z } from "zod";
import type { HarnessEvent } from "./driver.ts";

type Mapping = (json: unknown) => HarnessEvent[] | undefined;

/** A mapping for the lines that have this `type` and match `shape`. */
export function on<Shape extends z.ZodRawShape>(
  type: string,
  shape: Shape,
  map: (line: z.output<z.ZodObject<Shape>>) => HarnessEvent | HarnessEvent[],
): Mapping {
  const [tag, fields] = [z.object({ type: z.literal(type) }), z.object(shape)];
  return (json) => {
    const line = tag.safeParse(json).success ? fields.safeParse(json).data : undefined;
    return line && [map(line)].flat();
  };
}

/**
 * Applies the first mapping that matches a line. Other lines are ignored, since harnesses add event types with each
 * version.
 */
export function eventReader(...mappings: Mapping[]): (json: unknown) => HarnessEvent[] {
  return (json) =>
    mappings.reduce<HarnessEvent[] | undefined>((found, mapping) => found ?? mapping(json), undefined) ?? [];
}

export const tokenUsage = z
  .object({ input_tokens: z.number(), output_tokens: z.number() })
  .transform(({ input_tokens, output_tokens }): HarnessEvent[] => [
    { type: "usage", input: input_tokens, output: output_tokens },
  ])
  .catch([]);

/** An assistant message's content blocks, as text and tool events. */
export const contentBlocks = z
  .array(
    z.object({
      type: z.string(),
      text: z.string().optional(),
      name: z.string().optional(),
      input: z.unknown().optional(),
      arguments: z.unknown().optional(),
    }),
  )
  .transform((all) =>
    all.flatMap(({ type, text, name, input, arguments: args }): HarnessEvent[] => {
      if (type === "text" && text) return [{ type: "text", text }];
      return name ? [{ type: "tool", name, input: input ?? args }] : [];
    }),
  );

/** What a tool gave back: a text, or content blocks of which only the text is shown. */
export const toolResult = z
  .union([z.string(), z.array(z.object({ text: z.string().optional() }))])
  .transform((content): HarnessEvent[] => [
    {
      type: "result",
      text: typeof content === "string" ? content : content.flatMap(({ text }) => text ?? []).join("\n"),
    },
  ])
  .catch([]);
