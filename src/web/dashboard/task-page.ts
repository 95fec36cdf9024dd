// The form that starts a run with no thread.

import { type Context, Hono } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { principalFor } from "../../dispatch/run-actions.ts";
import { newTask, startTask } from "../../dispatch/tasks.ts";
import { repoName } from "../../run/thread.ts";
import { parseFields, withoutEmpty } from "../queries.ts";
import { acceptForm, form, refuseForm } from "./forms.ts";
import { NEEDS_WRITE_ACCESS, page, repositoryField, type SignedIn, select } from "./layout.ts";
import { findWritable, firstWritable, NO_SUCH_REPOSITORY } from "./repositories.ts";

export function taskRoutes(deps: WebDeps): Hono<SignedIn> {
  return new Hono<SignedIn>()
    .get("/", (c) => c.html(taskPage(c, deps)))
    .post("/", async (c) => {
      const { viewer, sent = {} } = c.var;
      const { repository = "", familiar, base, task, nonce } = sent;
      const repo = (await findWritable(repository, viewer, deps)) ?? refuseForm(NO_SUCH_REPOSITORY, 400);
      const fields = { task, repository: repoName(repo), ...withoutEmpty({ familiar, base }) };
      const principal = principalFor(viewer.actor, viewer.userId, nonce);
      const started = await startTask(parseFields(fields, newTask), repo, principal, deps);
      if (!("run" in started)) return refuseForm(started.message, started.kind === "mistake" ? 400 : 409);
      return acceptForm(c, `/runs/${started.run.id}`, "The task is started.", deps);
    });
}

function taskPage(c: Context<SignedIn>, { config }: WebDeps) {
  const { viewer } = c.var;
  const familiars = config.familiars.map(({ id }) => id);
  const content = form(
    c,
    { name: "new task", action: "/runs/new", look: "card fields" },
    html`<div class="filters">${repositoryField(viewer, firstWritable(viewer))} ${select("familiar", "Familiar", familiars, undefined, "")}
        <label>Base branch<input name="base" placeholder="as in the policy" autocapitalize="off"></label></div>
      <label>Task<textarea name="task" rows="10" required placeholder="Its first line is its title."></textarea></label>
      <p class="muted">A change becomes a pull request. An answer or a question is shown on the run's page.</p>
      <div><button class="primary">Start</button></div>`,
  );
  return page(
    c,
    "New task",
    html`<h1>New task</h1>${viewer.hasAnyWriteAccess ? content : NEEDS_WRITE_ACCESS}`,
  );
}
