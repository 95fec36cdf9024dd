import { type OperatorOptions, openOperatorContext } from "./operator-context.ts";
import { print, table } from "./output.ts";

export async function audit(options: OperatorOptions & { limit: number }): Promise<void> {
  await using context = await openOperatorContext(options);
  const events = (await context.store.audit.page(options)).items.reverse();
  print(options, events, () => {
    const rows = events.map(({ at, by, action, subject, id, thread }) => [
      at,
      `${by.name} (${by.kind})`,
      action,
      thread ?? "-",
      id ? `${subject} (${id})` : subject,
    ]);
    return rows.length > 0
      ? table([["TIME", "BY", "ACTION", "THREAD", "SUBJECT"], ...rows])
      : "The audit log is empty.";
  });
}
