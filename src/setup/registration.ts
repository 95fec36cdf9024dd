import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { html } from "hono/html";
import { MANIFEST } from "../github/manifest.ts";
import { createOctokit, webUrlOf } from "../github/transport.ts";
import { messageOf } from "../host/errors.ts";
import { listen } from "../host/sockets.ts";
import type { Answers } from "./answers.ts";

export type RegisteredApp = Awaited<ReturnType<typeof exchangeCode>>;

/**
 * Starts GitHub's App manifest flow: a browser posts the manifest to GitHub, which redirects it back here with a
 * code. If that browser cannot reach this machine, the user pastes the redirect's URL, and it is passed to `redeem`.
 */
export async function startRegistration(
  answers: Answers,
  { webhookPath, callbackPath }: { webhookPath: string; callbackPath: string },
) {
  const { apiUrl, org, name, isPublic, publicUrl, proxyUrl, port } = answers;
  const state = randomUUID();
  let finish = (_: RegisteredApp) => {};
  const registered = new Promise<RegisteredApp>((resolve) => {
    finish = resolve;
  });

  const redeem = async (address: string) => {
    const query = URL.parse(address.trim())?.searchParams;
    const code = query?.get("code");
    if (!code)
      throw new Error(
        "That address has no code. It is the one that the browser shows after you create the App.",
      );
    if (query?.get("state") !== state)
      throw new Error("That address belongs to another registration. Start again from the page above.");
    const app = await exchangeCode(apiUrl, code);
    // Finishing closes the server, so give the browser time to get its response.
    setTimeout(() => finish(app), 100);
    return app;
  };

  const server = createServer(async (request, response) => {
    const send = async (status: number, body: unknown) =>
      response.writeHead(status, { "content-type": "text/html; charset=utf-8" }).end(String(await body));
    if (request.url === "/") return await send(200, page);
    return await redeem(`${listening.url}${request.url}`).then(
      ({ html_url }) =>
        send(
          200,
          htmlPage(
            "The App is registered",
            html`<p><a href="${html_url}/installations/new">Install it on your repositories</a>, then go back to the terminal.</p>`,
          ),
        ),
      (error) => send(400, htmlPage("That did not work", html`<p>${messageOf(error)}</p>`)),
    );
  });
  const listening = await listen(server, { port });

  const manifest = {
    ...MANIFEST,
    name,
    public: isPublic,
    url: publicUrl,
    hook_attributes: { url: proxyUrl ?? publicUrl + webhookPath },
    redirect_url: `${listening.url}/registered`,
    callback_urls: [publicUrl + callbackPath],
  };
  const action = `${webUrlOf(apiUrl).origin}${org ? `/organizations/${org}` : ""}/settings/apps/new?state=${state}`;
  const page = htmlPage(
    "Register familiard with GitHub",
    html`<p>GitHub will ask you to confirm the App <b>${name}</b>, for ${org || "your own account"}.</p>
    <form method="post" action="${action}"><input type="hidden" name="manifest" value="${JSON.stringify(manifest)}"><button autofocus>Continue to GitHub</button></form>`,
  );
  return Object.assign(listening, { page: String(await page), registered, redeem });
}

async function exchangeCode(apiUrl: string, code: string) {
  const { data } = await createOctokit(apiUrl)
    .apps.createFromManifest({ code })
    .catch((error) => {
      throw new Error(`GitHub did not take the code, which works once and for an hour: ${messageOf(error)}`);
    });
  return data;
}

function htmlPage(title: string, content: unknown) {
  return html`<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>${title}</title>
<style>:root { color-scheme: light dark } body { max-width: 32rem; margin: 15vh auto; padding: 1rem; font: 1rem/1.5 system-ui } button { padding: .6rem 1rem; font: inherit }</style>
<h1>${title}</h1>${content}</html>`;
}
