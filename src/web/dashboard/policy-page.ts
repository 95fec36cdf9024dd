import type { Context } from "hono";
import { html } from "hono/html";
import type { Policy } from "../../config/policy.ts";
import type { WebDeps } from "../../deps.ts";
import { namespacesByScope } from "../../memory/grants.ts";
import { policyDenialsIn } from "../../memory/namespaces.ts";
import type { Provenance } from "../../policy/merge.ts";
import { UnreadablePolicy } from "../../policy/policies.ts";
import type { Repo } from "../../run/thread.ts";
import type { RepoNamespace } from "../../store/memory-records.ts";
import { emptyState, type Html, page, repositoryField, type SignedIn, table } from "./layout.ts";
import { findWritable, firstWritable, NO_SUCH_REPOSITORY } from "./repositories.ts";

export async function policyPage(c: Context<SignedIn>, deps: WebDeps) {
  const { viewer } = c.var;
  const name = c.req.query("repository")?.trim() || firstWritable(viewer);
  const repo = name ? await findWritable(name, viewer, deps) : undefined;
  const placeholder = name
    ? emptyState("No such repository", NO_SUCH_REPOSITORY)
    : emptyState("Name a repository", "You will see each setting in force there, and the file that set it.");
  const form = html`<form class="filters">${repositoryField(viewer, name)}<button>Show</button></form>`;
  return page(c, "Policy", html`<h1>Policy</h1>${form}${repo ? await policyTable(repo, deps) : placeholder}`);
}

/** Removes the names of other repositories and accounts, which an inherited list can hold and the viewer may not see. */
function withoutOthers(
  policy: Policy,
  namespace: RepoNamespace,
  { owner, isPrivate }: Repo,
  familiars: string[],
): Policy {
  const reachable = familiars.flatMap((familiar) => Object.values(namespacesByScope(namespace, familiar)));
  const isOwnAccount = (name: string) =>
    !name.includes("/") || name.toLowerCase().startsWith(`${owner.toLowerCase()}/`);
  return {
    ...policy,
    "memory.denied": [
      ...new Set(reachable.flatMap((each) => policyDenialsIn(each, policy["memory.denied"]))),
    ],
    // A public repository's runs get no private one, and the page cannot tell which those are.
    read_repos: isPrivate
      ? policy.read_repos.filter(isOwnAccount)
      : policy.read_repos.length > 0
        ? ["(only public ones, not listed here)"]
        : [],
  };
}

async function policyTable(repo: Repo, { config, policies, redact }: WebDeps) {
  try {
    const { policy: whole, origins, namespace } = await policies.of(repo);
    const policy = withoutOthers(
      whole,
      namespace,
      repo,
      config.familiars.map(({ id }) => id),
    );
    const rows = [...origins].map(([key, origin]) => [
      html`<code>${key}</code>`,
      valueCell(policy[key], redact),
      provenanceCell(key === "read_repos" ? { ...origin, overruled: [] } : origin, redact),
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
