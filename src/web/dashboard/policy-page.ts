import type { Context } from "hono";
import { html } from "hono/html";
import type { WebDeps } from "../../deps.ts";
import { findRepository } from "../../github/repositories.ts";
import type { Provenance } from "../../policy/merge.ts";
import { UnreadablePolicy } from "../../policy/policies.ts";
import type { Repo } from "../../run/thread.ts";
import type { Viewer } from "../viewer.ts";
import { emptyState, type Html, page, type SignedIn, table } from "./layout.ts";
import { repositoryField } from "./runs-page.ts";

export async function policyPage(c: Context<SignedIn>, deps: WebDeps) {
  const { viewer } = c.var;
  const [first] = (viewer.roles ?? []).filter(({ repo }) => viewer.mayOn("write", repo));
  const name = c.req.query("repository")?.trim() || (first && `${first.repo.owner}/${first.repo.name}`);
  const repo = name ? await findVisibleRepo(name, viewer, deps) : undefined;
  const placeholder = name
    ? emptyState("No such repository", "The App is not installed on it, or you have no write access to it.")
    : emptyState("Name a repository", "You will see each setting in force there, and the file that set it.");
  const form = html`<form class="filters">${repositoryField(viewer, name, [])}<button>Show</button></form>`;
  return page(c, "Policy", html`<h1>Policy</h1>${form}${repo ? await policyTable(repo, deps) : placeholder}`);
}

async function findVisibleRepo(name: string, viewer: Viewer, { github }: WebDeps): Promise<Repo | undefined> {
  if (!viewer.roles) return /^[\w.-]+\/[\w.-]+$/.test(name) ? findRepository(github, name) : undefined;
  const repos = viewer.roles.map(({ repo }) => repo);
  return repos.find(
    (repo) =>
      `${repo.owner}/${repo.name}`.toLowerCase() === name.toLowerCase() && viewer.mayOn("write", repo),
  );
}

async function policyTable(repo: Repo, { policies, redact }: WebDeps) {
  try {
    const { policy, origins } = await policies.of(repo);
    const rows = [...origins].map(([key, origin]) => [
      html`<code>${key}</code>`,
      valueCell(policy[key], redact),
      provenanceCell(origin, redact),
    ]);
    return table(["Setting", "Value", "Set by"], rows, "policy");
  } catch (error) {
    if (!(error instanceof UnreadablePolicy)) throw error;
    return html`<section class="card"><h2>The policy cannot be read, so nothing runs here</h2><pre>${redact(error.message)}</pre></section>`;
  }
}

function valueCell(value: unknown, redact: WebDeps["redact"]): Html {
  const isByName = typeof value === "object" && value !== null && !Array.isArray(value);
  const entries = isByName && Object.entries(value).map(([name, each]) => `${name}: ${JSON.stringify(each)}`);
  const items = [entries || (value ?? [])].flat().filter((item) => item !== "");
  return items.length > 0
    ? html`${items.map((item) => html`<div class="text">${redact(String(item))}</div>`)}`
    : html`<span class="muted">none</span>`;
}

function provenanceCell({ setBy, overruled, isLocked }: Provenance, redact: WebDeps["redact"]): Html {
  return html`${setBy.length > 0 ? setBy.map((layer) => html`<div>${layer}</div>`) : html`<span class="muted">default</span>`}
    ${isLocked && html`<span class="badge">locked</span>`}
    ${overruled.map(({ layer, wanted }) => html`<small>${layer} asks for ${redact(JSON.stringify(wanted))}, and may not.</small>`)}`;
}
