// The form that starts a run with no thread.

import { type Context, Hono } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { principalFor } from "../../dispatch/run-actions.ts";
import { newTask, startTask } from "../../dispatch/tasks.ts";
import { describeMistakes, withoutEmpty } from "../queries.ts";
import {
  hiddenInputs,
  NEEDS_WRITE_ACCESS,
  page,
  repositoryField,
  type SignedIn,
  select,
  withInlineCode,
} from "./layout.ts";
import { findWritable, firstWritable, NO_SUCH_REPOSITORY } from "./repositories.ts";

type Form = Partial<Record<"repository" | "familiar" | "base" | "task", string>>;

export function taskRoutes(deps: WebDeps): Hono<SignedIn> {
  return new Hono<SignedIn>()
    .get("/", (c) => c.html(taskPage(c, { repository: firstWritable(c.var.viewer) }, deps)))
    .post("/", async (c) => {
      const { viewer } = c.var;
      const { repository, familiar, base, task, nonce } = await c.req.parseBody<Record<string, string>>();
      const form = { repository, familiar, base, task };
      // The form is shown again with what was typed.
      const refuse = (problem: string) => c.html(taskPage(c, form, deps, problem), 400);

      const { data: asked, error } = newTask.safeParse({
        task,
        repository,
        ...withoutEmpty({ familiar, base }),
      });
      if (error) return refuse(describeMistakes(error));
      const repo = await findWritable(asked.repository, viewer, deps);
      if (!repo) return refuse(NO_SUCH_REPOSITORY);
      const started = await startTask(asked, repo, principalFor(viewer.actor, viewer.userId, nonce), deps);
      return "run" in started ? c.redirect(`/runs/${started.run.id}`, 303) : refuse(started.message);
    });
}

function taskPage(c: Context<SignedIn>, form: Form, { config }: WebDeps, problem?: string) {
  const { viewer, csrf } = c.var;
  const familiars = config.familiars.map(({ id }) => id);
  const content = html`${problem && html`<p class="notice failed" role="alert">${withInlineCode(problem)}</p>`}
    <form method="post" class="card fields">${hiddenInputs({ csrf, nonce: crypto.randomUUID() })}
      <div class="filters">${repositoryField(viewer, form.repository)} ${select("familiar", "Familiar", familiars, form.familiar, "")}
        <label>Base branch<input name="base" value="${form.base}" placeholder="as in the policy" autocapitalize="off"></label></div>
      <label>Task<textarea name="task" rows="10" required placeholder="Its first line is its title.">${form.task}</textarea></label>
      <p class="muted">A change becomes a pull request. An answer or a question is shown on the run's page.</p>
      <div><button class="primary">Start</button></div>
    </form>`;
  return page(
    c,
    "New task",
    html`<h1>New task</h1>${viewer.hasAnyWriteAccess ? content : NEEDS_WRITE_ACCESS}`,
  );
}
