// What a maintainer should know before they release held work.

import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import type { KeptChange } from "../../run/publish-result.ts";
import type { Run, RunIn } from "../../run/run.ts";
import type { Html } from "./layout.ts";

const WORKFLOWS = ".github/workflows/";

export async function releaseView(
  run: Run,
  change: KeptChange | undefined,
  deps: WebDeps,
): Promise<Html | undefined> {
  if (run.state !== "held") return undefined;
  const files = [...(change?.causes ?? []), ...(change?.others ?? [])];
  const paths = [...(run.result.paths ?? []), ...files.map(({ path }) => path)];
  // Work that a failed push has held says so in its own reason.
  const isBlocked =
    run.result.needsApproval &&
    paths.some((path) => path.startsWith(WORKFLOWS)) &&
    (await lacksWorkflows(run, deps));
  const blocked =
    isBlocked &&
    html`<p class="notice caution">Release cannot push this yet: it changes a workflow, and the App has not been granted the <code>workflows</code> permission. Have an admin grant it first, or download the change and push it yourself.</p>`;
  return html`${blocked}${vouching(run)}`;
}

/** While GitHub does not answer, the page makes no claim. */
async function lacksWorkflows({ repository }: Run, { github: { asApp } }: WebDeps): Promise<boolean> {
  const installations = await asApp.paginate(asApp.apps.listInstallations, { per_page: 100 }).catch(() => []);
  const installation = installations.find(({ id }) => id === repository.installationId);
  return installation !== undefined && installation.permissions.workflows !== "write";
}

function vouching({ result, inputs }: RunIn<"held">): Html | undefined {
  const texts = result.needsApproval
    ? inputs.sources.filter(({ digest, isVouched }) => digest && !isVouched)
    : [];
  if (texts.length === 0) return undefined;
  const names = new Set(texts.map(({ what, author }) => `${what} by ${author}`));
  return html`<p class="notice caution">Release also vouches for what outsiders wrote, so that it holds no later run: ${[...names].join("; ")}.</p>`;
}
