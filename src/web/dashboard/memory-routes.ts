import { type Context, Hono } from "hono";
import type { WebDeps } from "../../deps.ts";
import { unlessGone } from "../../github/errors.ts";
import { defaultBranchTip } from "../../github/repositories.ts";
import { isMemoryOff, isModerationVerb, moderateMemory } from "../../memory/admin.ts";
import { decideWithEdits, hasEdits, type RevisionVerb } from "../../memory/corrections.ts";
import { type Decision, type EditResult, entryWithText, propose } from "../../memory/edits.ts";
import { nameOfNote } from "../../memory/entry-text.ts";
import { entryFile, MAX_FILES } from "../../memory/freshness.ts";
import { locateInNamespace, type MemoryLocation, settingsAt } from "../../memory/locations.ts";
import { fullKey } from "../../memory/namespaces.ts";
import { editMemorySet, readMemorySet } from "../../memory/storage.ts";
import { describeEdit, MEMORY_IS_OFF } from "../../memory/wording.ts";
import type { Repo } from "../../run/thread.ts";
import { namespaceId, type Stamp } from "../../store/memory-records.ts";
import { inlineCode } from "../../text/markdown.ts";
import { notFound } from "../errors.ts";
import { acceptForm, refuseForm } from "./forms.ts";
import type { Fields, SignedIn } from "./layout.ts";
import { forgetPage, newEntryPage } from "./memory-forms.ts";
import { memoryPage, visibleNamespaces } from "./memory-page.ts";
import { originPath } from "./paths.ts";
import { findWritable, NO_SUCH_REPOSITORY } from "./repositories.ts";

const stampOf = ({ var: { viewer } }: Context<SignedIn>): Stamp => ({
  by: viewer.actor,
  at: new Date().toISOString(),
});

export function memoryRoutes(deps: WebDeps): Hono<SignedIn> {
  const answer = (c: Context<SignedIn>, result: EditResult, path: string) =>
    result.kind === "refused" || result.kind === "duplicate"
      ? refuseForm(describeEdit(result))
      : acceptForm(c, path, describeEdit(result), deps);

  return new Hono<SignedIn>()
    .get("/", (c) => c.html(memoryPage(c, deps)))
    .get("/new", (c) => c.html(newEntryPage(c)))
    .get("/forget", (c) => c.html(forgetPage(c, deps)))
    .post("/new", async (c) => answer(c, await addEntry(c, deps), "/memory"))
    .post("/:verb", async (c) => answer(c, await decide(c, deps), originPath(c) ?? "/memory"));
}

async function decide(c: Context<SignedIn>, deps: WebDeps): Promise<EditResult> {
  const { viewer, sent = {} } = c.var;
  const verb = c.req.param("verb") ?? "";
  const namespace = (await visibleNamespaces(viewer, deps)).find((each) => namespaceId(each) === sent.space);
  if (!namespace || !(verb === "correct" || isModerationVerb(verb))) return notFound();
  const location = await locateInNamespace(namespace, sent.id ?? "", deps.github);
  const decision = { stamp: stampOf(c), rank: viewer.rankIn(namespace) };
  return verb === "approve" || verb === "confirm" || verb === "correct"
    ? revise(verb, location, { sent, decision }, deps)
    : moderateMemory(verb, location, decision, deps);
}

async function revise(
  verb: RevisionVerb,
  location: MemoryLocation,
  { sent, decision }: { sent: Fields; decision: Decision },
  deps: WebDeps,
): Promise<EditResult> {
  const { github, store, redact } = deps;
  const { namespace, repo, target: id } = location;
  const settings = await settingsAt(location, deps);
  const [entry] = (await readMemorySet(store.memories, namespace, settings)).find(id);
  const known = entry?.files ?? [];
  // An untouched field is not parsed, since a path can have a comma.
  const isUntouched = sent.files === undefined || sent.files === known.join(", ");
  const files = repo && !isUntouched ? await readFiles(sent.files ?? "", repo, deps, known) : undefined;
  const edits = { text: sent.text, files };

  const addsMemory = verb === "approve" || (entry && hasEdits(entry, edits));
  if (addsMemory && isMemoryOff(namespace, settings)) return refuseForm(MEMORY_IS_OFF);
  const tip = repo && (await defaultBranchTip(github, repo));
  const revision = {
    ...decision,
    ...edits,
    id,
    tip,
    shown: sent.shown,
    replaces: sent.replaces || undefined,
  };
  return editMemorySet(store.memories, namespace, settings, (memory) =>
    decideWithEdits(memory, verb, revision, redact),
  );
}

/** Reads a list of paths. Each must be on the default branch, unless the entry has named it before. */
async function readFiles(
  typed: string,
  repo: Repo,
  { github }: WebDeps,
  known: string[] = [],
): Promise<string[]> {
  const paths = typed.split(",").filter((path) => path.trim());
  const { data: files } = entryFile.array().max(MAX_FILES).safeParse(paths);
  if (!files) return refuseForm(`Name at most ${MAX_FILES} files, each by its path in the repository.`, 400);

  const { octokit, where } = github.client(repo);
  for (const path of files.filter((each) => !known.includes(each)))
    if (!(await unlessGone(octokit.repos.getContent({ ...where, path }))))
      return refuseForm(`The default branch has no ${inlineCode(path)}.`, 400);
  return [...new Set(files)];
}

async function addEntry(c: Context<SignedIn>, deps: WebDeps): Promise<EditResult> {
  const { github, policies, store, redact } = deps;
  const { repository = "", name = "", text = "", files: typedFiles = "" } = c.var.sent ?? {};
  const repo = (await findWritable(repository, c.var.viewer, deps)) ?? refuseForm(NO_SUCH_REPOSITORY, 400);
  const { policy, namespace } = await policies.of(repo);
  if (!policy["memory.enabled"]) return refuseForm(MEMORY_IS_OFF);
  if (!policy["memory.write_scopes"].includes("repo"))
    return refuseForm("`memory.write_scopes` in the policy does not have `repo`.");

  const stamp = stampOf(c);
  const files = await readFiles(typedFiles, repo, deps);
  const restsOn = files.length > 0 && {
    files,
    basis: { commit: await defaultBranchTip(github, repo), at: stamp.at },
  };
  const key = fullKey(namespace, name.trim() || nameOfNote(text));
  return editMemorySet(store.memories, namespace, policy, (memory): EditResult => {
    // Otherwise a proposal with this text would be approved, with another name and other files than were typed.
    const twin = entryWithText(memory, text);
    if (twin) return { kind: "duplicate", entry: twin };
    // With an approved text under that key, it waits as a proposal, so that both texts are shown before one is erased.
    const approval = memory.find(key).some(({ approved }) => approved) ? undefined : stamp;
    return propose(memory, { key, text, stamp, approval, ...restsOn }, redact);
  });
}
