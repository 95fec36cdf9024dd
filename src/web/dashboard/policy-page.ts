import type { Context } from "hono";
import { html } from "hono/html";
import type { Policy } from "../../config/policy.ts";
import type { WebDeps } from "../../deps.ts";
import { namespacesByScope } from "../../memory/grants.ts";
import { policyDenialsIn } from "../../memory/namespaces.ts";
import type { Provenance } from "../../policy/merge.ts";
import { MistakeInPrivatePolicy, UnreadablePolicy } from "../../policy/policies.ts";
import { type Repo, repoName } from "../../run/thread.ts";
import { findPlanReport } from "../../runner/auto/plan-report.ts";
import type { RepoNamespace } from "../../store/memory-records.ts";
import { redactData } from "../../text/redactor.ts";
import type { Viewer } from "../viewer.ts";
import { emptyState, type Html, page, repositoryField, type SignedIn, table } from "./layout.ts";
import { planView } from "./plan-view.ts";
import { findWritable, firstWritable, NO_SUCH_REPOSITORY } from "./repositories.ts";

export async function policyPage(c: Context<SignedIn>, deps: WebDeps) {
  const { viewer } = c.var;
  const name = c.req.query("repository")?.trim() || firstWritable(viewer);
  const repo = name ? await findWritable(name, viewer, deps) : undefined;
  const placeholder = name
    ? emptyState("No such repository", NO_SUCH_REPOSITORY)
    : emptyState("Name a repository", "You will see each setting in force there, and the file that set it.");
  const form = html`<form class="filters" action="/policy">${repositoryField(viewer, name)}<button>Show</button></form>`;
  return page(
    c,
    "Policy",
    html`<h1>Policy</h1>${form}${repo ? await policyTable(repo, viewer, deps) : placeholder}`,
  );
}

/** Removes the names of other repositories and accounts, which an inherited list can hold and the viewer may not see. */
function withoutOthers(
  policy: Policy,
  namespace: RepoNamespace,
  { owner }: Repo,
  { roles }: Viewer,
  familiars: string[],
): Policy {
  const reachable = familiars.flatMap((familiar) => Object.values(namespacesByScope(namespace, familiar)));
  const readable = new Set(roles?.map(({ repo }) => repoName(repo).toLowerCase()));
  const shown = policy.read_repos.filter(
    (name) => !roles || readable.has((name.includes("/") ? name : `${owner}/${name}`).toLowerCase()),
  );
  const unseen = policy.read_repos.length - shown.length;
  return {
    ...policy,
    "memory.denied": [
      ...new Set(reachable.flatMap((each) => policyDenialsIn(each, policy["memory.denied"]))),
    ],
    read_repos: [...shown, ...(unseen > 0 ? [`(and ${unseen} that you cannot see)`] : [])],
  };
}

async function policyTable(repo: Repo, viewer: Viewer, deps: WebDeps) {
  const { config, policies, redact } = deps;
  try {
    const { policy: whole, origins, namespace } = await policies.of(repo);
    const policy = withoutOthers(
      whole,
      namespace,
      repo,
      viewer,
      config.familiars.map(({ id }) => id),
    );
    const rows = [...origins].flatMap(([key, origin]) =>
      rowsOf(key, policy[key], key === "read_repos" ? { ...origin, overruled: [] } : origin, redact),
    );
    const plan = await findPlanReport(repo, whole, deps);
    return html`${plan && planView(redactData(plan, redact))}${table(["Setting", "Value", "Set by"], rows, "policy")}`;
  } catch (error) {
    if (!(error instanceof UnreadablePolicy)) throw error;
    const maySeeFile = error instanceof MistakeInPrivatePolicy && viewer.mayOn("read", error.repo);
    return html`<section class="card"><h2>The policy cannot be read, so nothing runs here</h2><pre tabindex="0">${redact(maySeeFile ? error.whole : error.message)}</pre></section>`;
  }
}

/** A setting whose entries merge by name, such as `env`, has a row for each, with the layer that set it. */
function rowsOf(key: string, value: unknown, origin: Provenance, redact: WebDeps["redact"]): Html[][] {
  const { entriesSetBy = {}, overruled } = origin;
  const row = (name: string, shown: unknown, from: Provenance) => [
    html`<code>${name}</code>`,
    valueCell(shown, redact),
    provenanceCell(from, redact),
  ];
  const entries = Object.entries(value ?? {}).filter(([name]) => Object.hasOwn(entriesSetBy, name));
  if (entries.length === 0) return [row(key, value, origin)];
  return entries.map(([name, each], index) => {
    const isLast = index === entries.length - 1;
    const from = { ...origin, setBy: [entriesSetBy[name] ?? ""], overruled: isLast ? overruled : [] };
    return row(`${key}.${name}`, each, from);
  });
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
