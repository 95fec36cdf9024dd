// The baseline for intake: an ordinary Probot App, with credentials, whose handler does nothing.

import { createServer } from "node:http";
import { createNodeMiddleware, Probot } from "probot";

const { APP_ID, PRIVATE_KEY, WEBHOOK_SECRET, GITHUB_API_URL, PORT } = process.env;
const probot = new Probot({
  appId: Number(APP_ID),
  privateKey: PRIVATE_KEY,
  secret: WEBHOOK_SECRET,
  baseUrl: GITHUB_API_URL,
  logLevel: "error",
});
const middleware = await createNodeMiddleware((app) => app.on("issues.assigned", () => {}), { probot });
createServer(middleware).listen(Number(PORT), "127.0.0.1", () => console.log("Ready"));
