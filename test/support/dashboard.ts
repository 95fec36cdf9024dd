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
  const api = (path, init) =>
    fetch(`${url}/api/v1/${path}`, { headers: { authorization: `Bearer ${TOKEN}` }, ...init });
  return { ...stage, url, signIn, api };
}
