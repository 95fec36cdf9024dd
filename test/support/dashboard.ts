import { startMemoryStage } from "./memory.ts";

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
    await page.getByRole("heading", { name: "Runs", exact: true }).waitFor();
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
  return { ...stage, url, signIn, sessionOf, api };
}
