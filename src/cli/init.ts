import { existsSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { createInterface } from "node:readline/promises";
import { defaultConfigPath } from "../config/config.ts";
import { findMicromamba, MICROMAMBA_HINT } from "../environment/toolchains/cache.ts";
import { createOctokit } from "../github/transport.ts";
import { DRIVERS } from "../harness/drivers.ts";
import { AsyncDisposableStack } from "../host/disposal.ts";
import { messageOf } from "../host/errors.ts";
import { type Answers, collectAnswers, type Flags } from "../setup/answers.ts";
import { startRegistration } from "../setup/registration.ts";
import { renderConfigFile, renderEnvFile } from "../setup/templates.ts";
import { CALLBACK_PATH } from "../web/dashboard/sign-in.ts";
import { WEBHOOK_PATH } from "../webhooks/endpoint.ts";
import { waitForStopSignal } from "./signals.ts";

const REGISTRATION_PAGE = "register-familiard.html";

export async function init(options: Flags & { yes?: boolean; force?: boolean }): Promise<void> {
  const config = defaultConfigPath();
  const existing = [".env", config].filter((path) => existsSync(path));
  if (existing.length > 0 && !options.force)
    throw new Error(
      `This would overwrite ${existing.join(" and ")}. Run it in an empty folder, or with --force.`,
    );

  await using resources = new AsyncDisposableStack();
  const terminal = createInterface({ input: process.stdin, output: process.stdout, terminal: false });
  resources.defer(() => terminal.close());
  const stopped = waitForStopSignal().then(() =>
    Promise.reject(new Error("\nStopped. Nothing was written.")),
  );
  const prompt =
    process.stdin.isTTY && !options.yes ? (question: string) => terminal.question(question) : undefined;
  const answers = await Promise.race([collectAnswers(options, prompt), stopped]);

  const registration = resources.use(
    await startRegistration(answers, { webhookPath: WEBHOOK_PATH, callbackPath: CALLBACK_PATH }),
  );
  terminal.on(
    "line",
    (line) => line.trim() && registration.redeem(line).catch((error) => console.log(messageOf(error))),
  );
  await warnIfHandleIsTaken(answers);
  // Write a file before the App is registered, so that a read-only folder fails before any key could be lost.
  await writeFile(REGISTRATION_PAGE, registration.page);
  resources.defer(() => rm(REGISTRATION_PAGE));
  console.log(`
Open ${registration.url} in a browser, and confirm the App on GitHub.

With no browser here, copy ${REGISTRATION_PAGE} to a machine that has one, and open it there.
That ends on a page that cannot load. Paste its address here.`);

  const app = await Promise.race([registration.registered, stopped]);
  // The old files may hold the only copy of a private key, or of a day's work.
  for (const path of existing) console.log(`Kept the old ${path} as ${await moveAside(path)}.`);
  await writeFile(".env", renderEnvFile(answers, app), { mode: 0o600 });
  await writeFile(config, renderConfigFile(answers));
  console.log(`\nTools that runs will have, besides Node: ${answers.tools.join(", ") || "none found"}`);
  console.log(
    (await findMicromamba())
      ? "micromamba will install the others that a repository needs."
      : `For other toolchains and versions: ${MICROMAMBA_HINT}`,
  );
  console.log(`\nWrote .env and ${config}. Next:\n\n${nextSteps(answers, app.html_url)}`);
}

async function moveAside(path: string): Promise<string> {
  let copy = `${path}.old`;
  for (let number = 2; existsSync(copy); number += 1) copy = `${path}.old.${number}`;
  await rename(path, copy);
  return copy;
}

async function warnIfHandleIsTaken({ apiUrl, familiar }: Answers): Promise<void> {
  const found = await createOctokit(apiUrl)
    .users.getByUsername({ username: familiar })
    .catch(() => undefined);
  if (found)
    console.log(
      `\nWarning: @${familiar} is an account on GitHub. Unless it is yours, each mention will ping a stranger.\nChange the id in familiard.yml afterwards, or stop now and use --familiar.`,
    );
}

function nextSteps(
  { model, harness, installed, familiar, publicUrl, proxyUrl }: Answers,
  appUrl: string,
): string {
  const steps = [
    `Install the App: ${appUrl}/installations/new`,
    `Put your ${model.provider.key_env} in .env.`,
    !installed.includes(harness) && `${harness} is not on PATH. ${DRIVERS[harness].installHint}`,
    !proxyUrl && `Have ${publicUrl} forwarded to localhost:3000.`,
    "Run: familiard doctor",
    "Run: familiard serve",
    `Comment "@${familiar} fix this" on an issue, and watch at ${publicUrl}`,
  ];
  return steps
    .filter(Boolean)
    .map((step, index) => `  ${index + 1}. ${step}`)
    .join("\n");
}
