import { type Context, Hono } from "hono";
import type { WebDeps } from "../../deps.ts";
import { unlessGone } from "../../github/errors.ts";
import { defaultBranchTip } from "../../github/repositories.ts";
import { isModerationVerb, moderateMemory } from "../../memory/admin.ts";
import { approveAs, type EditResult, propose, refuse } from "../../memory/edits.ts";
import { entryFile, MAX_FILES } from "../../memory/freshness.ts";
import { locateInNamespace, settingsAt } from "../../memory/locations.ts";
import { rootsOf } from "../../memory/namespaces.ts";
import { editMemorySet } from "../../memory/storage.ts";
import { describeEdit } from "../../memory/wording.ts";
import { namespaceId, type Stamp } from "../../store/memory-records.ts";
import { inlineCode } from "../../text/markdown.ts";
import { notFound } from "../errors.ts";
import { redirectWithNotice } from "./cookies.ts";
import type { SignedIn } from "./layout.ts";
import { memoryPage, newEntryPage, visibleNamespaces } from "./memory-page.ts";
import { referringPath } from "./paths.ts";
import { findWritable, firstWritable, NO_SUCH_REPOSITORY } from "./repositories.ts";

type Form = Partial<Record<string, string>>;

const stampOf = ({ var: { viewer } }: Context<SignedIn>): Stamp => ({
  by: viewer.actor,
  at: new Date().toISOString(),
});
/** A browser sends a text's line ends as CRLF. */
const fieldText = (text: unknown = "") => String(text).replaceAll("\r\n", "\n");

export function memoryRoutes(deps: WebDeps): Hono<SignedIn> {
  return new Hono<SignedIn>()
    .get("/", (c) => c.html(memoryPage(c, deps)))
    .get("/new", (c) => c.html(newEntryPage(c, { repository: firstWritable(c.var.viewer) })))
    .post("/new", async (c) => {
      const form = await c.req.parseBody<Record<string, string>>();
      const result = await addEntry(c, form, deps);
      return result.kind === "refused"
        ? c.html(newEntryPage(c, form, result.reason), 400)
        : redirectWithNotice(c, "/memory", describeEdit(result), deps);
    })
    .post("/:verb", async (c) => {
      const result = await decide(c, await c.req.parseBody<Record<string, string>>(), deps);
      return redirectWithNotice(c, referringPath(c) ?? "/memory", describeEdit(result), deps);
    });
}

async function decide(
  c: Context<SignedIn>,
  { space, id, text, replaces }: Form,
  deps: WebDeps,
): Promise<EditResult> {
  const { viewer } = c.var;
  const verb = c.req.param("verb") ?? "";
  const namespace = (await visibleNamespaces(viewer, deps)).find((each) => namespaceId(each) === space);
  if (!namespace || !isModerationVerb(verb)) return notFound();
  const location = await locateInNamespace(namespace, String(id), deps.github);
  const stamp = stampOf(c);
  if (verb !== "approve" || text === undefined)
    return moderateMemory(verb, location, { stamp, rank: viewer.rankIn(namespace) }, deps);
  const tip = location.repo && (await defaultBranchTip(deps.github, location.repo));
  return editMemorySet(deps.store.memories, namespace, await settingsAt(location, deps), (memory) =>
    approveAs(
      memory,
      location.target,
      { text: fieldText(text), replaces: replaces || undefined, stamp, tip },
      deps.redact,
    ),
  );
}

async function addEntry(c: Context<SignedIn>, form: Form, deps: WebDeps): Promise<EditResult> {
  const { github, policies, store, redact } = deps;
  const repo = await findWritable(fieldText(form.repository).trim(), c.var.viewer, deps);
  if (!repo) return refuse(NO_SUCH_REPOSITORY);
  const { policy, namespace } = await policies.of(repo);
  if (!policy["memory.enabled"] || !policy["memory.write_scopes"].includes("repo"))
    return refuse("The policy needs `memory.enabled`, and `repo` in `memory.write_scopes`.");
  const { data: files } = entryFile
    .array()
    .max(MAX_FILES)
    .safeParse(
      fieldText(form.files)
        .split(",")
        .filter((path) => path.trim()),
    );
  if (!files) return refuse(`Name at most ${MAX_FILES} files, each by its path in the repository.`);

  const { octokit, where } = github.client(repo);
  for (const path of files)
    if (!(await unlessGone(octokit.repos.getContent({ ...where, path }))))
      return refuse(`The default branch has no ${inlineCode(path)}.`);

  const stamp = stampOf(c);
  const restsOn = files.length > 0 && {
    files,
    basis: { commit: await defaultBranchTip(github, repo), at: stamp.at },
  };
  const key = rootsOf(namespace)[0] + fieldText(form.name).trim();
  // With an approved text under that key, it waits as a proposal, so that both texts are shown before one is erased.
  return editMemorySet(store.memories, namespace, policy, (memory) => {
    const approval = memory.find(key).some(({ approved }) => approved) ? undefined : stamp;
    return propose(memory, { key, text: fieldText(form.text), stamp, approval, ...restsOn }, redact);
  });
}
