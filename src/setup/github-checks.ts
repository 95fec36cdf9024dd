// The checks of `familiard doctor` for the GitHub App: its permissions, events, deliveries and installations.

import type { Config } from "../config/config.ts";
import type { GitHubApp } from "../github/app.ts";
import { httpStatusOf, unlessGone } from "../github/errors.ts";
import { hasPermission, MANIFEST, OPTIONAL } from "../github/manifest.ts";
import { messageOf } from "../host/errors.ts";
import { isServed } from "../policy/layers.ts";
import { readPolicyFile } from "../policy/policy-file.ts";
import type { Repo } from "../run/thread.ts";
import { count } from "../text/plain.ts";
import { failedDeliveries } from "../webhooks/redelivery.ts";
import type { Checks } from "./checks.ts";

const MAX_REPOSITORIES = 50;
const DAY_MS = 24 * 60 * 60_000;

const nameOf = ({ owner, name }: Repo) => `${owner}/${name}`;

export async function checkGitHub(
  checks: Checks,
  github: GitHubApp,
  config: Config | undefined,
): Promise<void> {
  const app = await checks.checkAndGet(
    "App",
    () => findApp(github),
    ({ slug }) => `${slug} on ${github.site.host}`,
  );
  if (!app) return checks.skip("App's settings", "the App");

  const permissions = missingPermissions(app.permissions);
  await checks.check("permissions", () =>
    requireNoneMissing(permissions, "Grant it under the App's Permissions & events."),
  );
  const events = MANIFEST.default_events.filter((event) => !app.events.includes(event));
  await checks.check("events", () =>
    requireNoneMissing(events, "Subscribe to it under the App's Permissions & events."),
  );
  for (const name of [...permissions, ...events].filter(isOptional))
    checks.warn(
      name,
      `The App works without this. With it, ${OPTIONAL[name]}. Add it under the App's Permissions & events.`,
    );
  await checks.check("deliveries", () => checkDeliveries(github));

  const repos: Repo[] = [];
  await checks.check("installations", async () => {
    const all = await github.asApp.paginate(github.asApp.apps.listInstallations, { per_page: 100 });
    if (all.length === 0)
      throw new Error(`There is none. Install the App: ${app.html_url}/installations/new`);
    const active = all.filter(({ suspended_at }) => !suspended_at);
    const accounts = active.flatMap(({ account }) => account?.login ?? []);
    checkAccounts(checks, accounts, config);
    for (const { id, account, html_url } of active) {
      if (repos.length >= MAX_REPOSITORIES) break;
      const found = await github.repositoriesOf(id, { isFirstPageOnly: true });
      if (found.length === 0)
        checks.warn(
          "installations",
          `The installation on ${account?.login} has no repository. Add one: ${html_url}`,
        );
      repos.push(...found);
    }
    repos.splice(MAX_REPOSITORIES);
    const outdated = active
      .filter(({ permissions }) => !missingPermissions(permissions).every(isOptional))
      .map(({ account }) => account?.login);
    if (outdated.length > 0)
      throw new Error(
        `${outdated.join(", ")} must still accept the App's permissions, in the installation's settings.`,
      );
    for (const { account, permissions: accepted } of active)
      for (const name of missingPermissions(accepted).filter((each) => !permissions.includes(each)))
        checks.warn(
          name,
          `${account?.login} has yet to accept this, in the installation's settings. With it, ${OPTIONAL[name]}.`,
        );
    return `${all.length}. The checks below are of ${count(repos.length, "repository", "repositories")}`;
  });

  await checks.check("familiars.yml", () => checkPolicyFiles(github, repos));
  for (const { id, login } of config?.familiars ?? [])
    if (login) await checks.check(`login of ${id}`, () => checkLogin(github, login, repos));
}

/** Compares the accounts on which the App is installed with those that the operator lists, if any. */
function checkAccounts(checks: Checks, accounts: string[], config: Config | undefined): void {
  if (!config?.installations) return;
  const installed = accounts.join(", ");
  if (accounts.length > 0 && !accounts.some((account) => isServed(config, account)))
    throw new Error(
      `The App is installed on ${installed}, but installations in familiard.yml has only ${Object.keys(config.installations).join(", ") || "no account"}. So every request is refused. Correct the name there.`,
    );
  for (const name of Object.keys(config.installations))
    if (!accounts.some((account) => account.toLowerCase() === name.toLowerCase()))
      checks.warn(
        "installations",
        `familiard.yml lists ${name}, but the App is installed only on ${installed}. Correct the name, or install it.`,
      );
}

async function findApp({ asApp, site }: GitHubApp) {
  const { data } = await asApp.apps.getAuthenticated().catch((error) => {
    const isRefused = httpStatusOf(error) === 401 || httpStatusOf(error) === 404;
    const fix = isRefused
      ? "Check APP_ID, the private key and this machine's clock."
      : "Check GITHUB_API_URL, HTTPS_PROXY and NODE_EXTRA_CA_CERTS.";
    throw new Error(`${site.host}: ${messageOf(error)}. ${fix}`);
  });
  if (!data) throw new Error("GitHub did not say which App this is. Check GITHUB_API_URL.");
  return data;
}

function missingPermissions(granted: Record<string, string | undefined>): string[] {
  return Object.entries(MANIFEST.default_permissions)
    .filter((need) => !hasPermission(granted, need))
    .map((need) => need.join(": "));
}

function isOptional(name: string): boolean {
  return Object.hasOwn(OPTIONAL, name);
}

function requireNoneMissing(missing: string[], fix: string): string {
  const required = missing.filter((name) => !isOptional(name));
  if (required.length > 0) throw new Error(`The App lacks ${required.join(", ")}. ${fix}`);
  return missing.length > 0 ? "all that familiard needs" : "all that app.yml asks for";
}

async function checkDeliveries(github: GitHubApp): Promise<string> {
  // GitHub sends `ping` and `installation` when the App is registered and installed, usually before any server runs.
  const failed = (await failedDeliveries(github, Date.now() - DAY_MS)).filter(({ event }) =>
    MANIFEST.default_events.includes(event),
  );
  const status = failed.at(-1)?.status;
  if (status === undefined) return "none is left failed from the last day";
  const fix =
    status === 401
      ? "Make WEBHOOK_SECRET the App's webhook secret."
      : "Start familiard serve, and check the App's webhook URL.";
  throw new Error(
    `${failed.length} failed in the last day, the latest with ${status || "no answer"}. ${fix} serve asks for them again.`,
  );
}

async function checkPolicyFiles(github: GitHubApp, repos: Repo[]): Promise<string> {
  const problems: string[] = [];
  let found = 0;
  for (const repo of repos)
    found += Number(
      Boolean(
        await readPolicyFile(github.client(repo)).catch((error) => void problems.push(messageOf(error))),
      ),
    );
  if (problems.length > 0) throw new Error(`${problems.join("\n")}\nCorrect that on the default branch.`);
  return found > 0 ? `${found} found, and valid` : "none, which is fine";
}

async function checkLogin(github: GitHubApp, assignee: string, repos: Repo[]): Promise<string> {
  const unassignable: Repo[] = [];
  for (const repo of repos) {
    const { octokit, where } = github.client(repo);
    if (!(await unlessGone(octokit.issues.checkUserCanBeAssigned({ ...where, assignee }))))
      unassignable.push(repo);
  }
  if (unassignable.length > 0)
    throw new Error(
      `${assignee} cannot be assigned in ${unassignable.map(nameOf).join(", ")}. Add that account as a collaborator.`,
    );
  return `${assignee} can be assigned`;
}
