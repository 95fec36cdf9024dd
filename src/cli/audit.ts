import { print, table } from "./output.ts";
import { type VisitOptions, visit } from "./visit.ts";

export async function audit(options: VisitOptions & { limit: number }): Promise<void> {
  await using context = await visit(options);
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
