import { Redis } from "ioredis";
import { EMPTY_INBOX } from "../../src/run/inbox.ts";
import { fromThread, inboxKeyOf } from "../../src/run/origin.ts";
import { Documents } from "../../src/store/documents.ts";
import { untilTestEnds } from "./folders.ts";
import { startMemoryStage } from "./memory.ts";
import { checkpoint, DONE, INPUTS, request } from "./runs.ts";

export const TOKEN = "the-operators-admin-token";

/** The stage with an admin token. `signIn` takes a browser's page. */
export async function startDashboard(options) {
  const stage = await startMemoryStage({ ...options, variables: () => ({ FAMILIARD_ADMIN_TOKEN: TOKEN }) });
  const url = new URL(stage.github.webhooks.url).origin;
  const signIn = async (page, login) => {
    await page.context().clearCookies();
    await page.goto(url);
    await page.getByRole("link", { name: "Sign in with GitHub" }).click();
    await page.getByRole("link", { name: `Continue as ${login}`, exact: true }).click();
    await page.getByRole("heading", { name: "Needs you", exact: true }).waitFor();
    await page.waitForLoadState();
  };
  const api = (path, init, headers) =>
    fetch(`${url}/api/v1/${path}`, { headers: { authorization: `Bearer ${TOKEN}`, ...headers }, ...init });
  /** Signs in without a browser. `get` and `post` give the status and the text of what comes back. */
  const sessionOf = async (login) => {
    const follow = (address, cookie = "") =>
      fetch(new URL(address, url), { redirect: "manual", headers: { cookie } });
    const cookieOf = (response, name) =>
      response.headers
        .getSetCookie()
        .find((each) => each.startsWith(name))
        .split(";")[0];
    const begun = await follow("/sign-in/github");
    const choice = await (await follow(begun.headers.get("location"))).text();
    const callback = new RegExp(`href="([^"]+)">Continue as ${login}<`)
      .exec(choice)[1]
      .replaceAll("&amp;", "&");
    const cookie = cookieOf(await follow(callback, cookieOf(begun, "familiard_state")), "familiard_session");
    const read = async (response) => ({ status: response.status, text: await response.text() });
    const get = (path) => follow(path, cookie).then(read);
    const csrf = /name="csrf" value="(\w+)"/.exec((await get("/")).text)[1];
    const post = (path, form) =>
      fetch(url + path, {
        method: "POST",
        redirect: "manual",
        headers: { cookie, origin: url },
        body: new URLSearchParams({ csrf, ...form }),
      }).then(read);
    return { get, post };
  };
  return { ...stage, seedRun: seederOf(stage), url, signIn, sessionOf, api };
}

/** Returns a function that stores a run which has ended, with no harness and nothing on GitHub. */
function seederOf(stage) {
  let inboxes = null;
  let seeded = 0;
  return async ({
    repo = stage.repo,
    thread,
    outcome,
    result = { kind: "nothing" },
    inputs,
    ...fields
  } = {}) => {
    if (!inboxes) {
      const redis = new Redis(stage.variables.REDIS_URL);
      untilTestEnds({ [Symbol.asyncDispose]: async () => redis.disconnect() });
      inboxes = new Documents(redis, "inbox");
    }
    seeded += 1;
    const { id, owner, name } = repo;
    const repository = { id, owner, name, installationId: stage.github.world.installationOf(repo) };
    const issue = {
      repo: repository,
      kind: "issue",
      number: 100 + seeded,
      title: "Bug",
      body: "",
      ...thread,
    };
    const asked = request({ id: String(seeded).padStart(16, "a"), ...fromThread(issue), ...fields });

    const { runs } = stage.store();
    await runs.ensure(asked);
    const taken = await runs.apply(asked.id, { type: "claimed", round: 0 });
    for (const event of [
      { type: "prepared", inputs: { ...INPUTS, ...inputs } },
      ...(result.kind === "nothing" ? [] : [{ type: "saved", checkpoint: checkpoint() }]),
      { type: "ended", outcome: { ...DONE, ...outcome } },
      { type: "published", result },
      { type: "reported" },
    ])
      await runs.applyAs(taken, event);
    await inboxes.update(inboxKeyOf(asked), (inbox = EMPTY_INBOX) => ({
      ...inbox,
      history: [...inbox.history, asked.id],
    }));
    return runs.get(asked.id);
  };
}

export const heldFor = (reason, paths) => ({ kind: "held", reason, paths, needsApproval: true });

export const asking = (text) => ({ status: "question", text, hasWork: false });

/** A page's words, without its markup. */
export function wordsOf({ text }) {
  return text
    .replace(/<[^>]*>/g, " ")
    .replaceAll("&#39;", "'")
    .replace(/\s+/g, " ");
}
