import { type AuditEvent, actionLabel } from "../store/audit.ts";
import { type OperatorOptions, openOperatorContext } from "./operator-context.ts";
import { print, table } from "./output.ts";

export async function audit(
  options: OperatorOptions & { limit: number; person?: string; action?: string; repo?: string },
): Promise<void> {
  await using context = await openOperatorContext(options);
  const { person, action, repo: repository, limit } = options;
  const events: AuditEvent[] = [];
  let cursor: string | undefined;
  do {
    const page = await context.store.audit.page({
      person,
      action,
      repository,
      cursor,
      limit: limit - events.length,
    });
    events.push(...page.items);
    cursor = page.next;
  } while (cursor && events.length < limit);
  events.reverse();
  print(options, events, () => {
    const rows = events.map(({ at, by, action, subject, id, thread }) => [
      at,
      `${by.name} (${by.kind})`,
      actionLabel(action),
      thread ?? "-",
      id ? `${subject} (${id})` : subject,
    ]);
    return rows.length > 0
      ? table([["TIME", "BY", "ACTION", "THREAD", "SUBJECT"], ...rows])
      : person || action || repository
        ? "Nothing matches."
        : "The audit log is empty.";
  });
}
