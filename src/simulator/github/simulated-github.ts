import { createServer } from "node:http";
import { join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { listen } from "../../host/sockets.ts";
import { parseJson } from "../../text/json.ts";
import { appRoutes } from "./app-routes.ts";
import { Auth } from "./auth.ts";
import { browserRoutes, OAUTH_CLIENT } from "./browser-routes.ts";
import { checkRoutes, storageRoutes } from "./check-routes.ts";
import { contentRoutes } from "./content-routes.ts";
import { gitDataRoutes } from "./git-data-routes.ts";
import { gitRoutes } from "./git-routes.ts";
import { commit, createGitStorage, type Files } from "./git-storage.ts";
import { graphqlRoutes } from "./graphql-routes.ts";
import { issueRoutes } from "./issue-routes.ts";
import { lfsRoutes } from "./lfs-routes.ts";
import { rateLimits } from "./limits.ts";
import { person } from "./person.ts";
import { pullRoutes } from "./pull-routes.ts";
import { reviewRoutes } from "./review-routes.ts";
import { laggingReads, renderedBodies } from "./rewrites.ts";
import { ruleRoutes } from "./rules.ts";
import { Webhooks } from "./webhooks.ts";
import { APP, type Repository, World } from "./world.ts";

const API_PATH = "/api/v3";

/** A request to the simulator. For the REST API, `path` leaves out `/api/v3`. */
export type Call = {
  kind: "api" | "other";
  method: string;
  path: string;
  query: Record<string, string>;
  body: unknown;
};

/** Middleware for every call. It can `proceed` to the simulator, return its own response, or do both. */
export type Interceptor = (call: Call, proceed: () => Promise<Response>) => Promise<Response>;

export type SimulatedGitHub = Awaited<ReturnType<typeof startSimulatedGitHub>>;

/**
 * Starts a simulation of the parts of GitHub that familiard uses. It listens on loopback, with the URL layout of
 * Enterprise Server.
 */
export async function startSimulatedGitHub(folder: string) {
  const world = new World();
  const simulation = { world, auth: new Auth(world), webhooks: new Webhooks(world) };

  const app = new Hono()
    .use(`${API_PATH}/repos/:owner/*`, rateLimits(world))
    .use(`${API_PATH}/repos/:owner/:repo/*`, laggingReads(world), renderedBodies(world));
  for (const routes of [
    appRoutes,
    issueRoutes,
    reviewRoutes,
    pullRoutes,
    checkRoutes,
    contentRoutes,
    gitDataRoutes,
    ruleRoutes,
  ])
    app.route(API_PATH, routes(simulation));
  for (const routes of [graphqlRoutes, storageRoutes, browserRoutes])
    app.route("/", routes(simulation, API_PATH));
  app.route("/", lfsRoutes(world, simulation.auth));
  app.route("/", gitRoutes(world, simulation.auth)).notFound((c) => c.json({ message: "Not Found" }, 404));

  const interceptors: Interceptor[] = [];
  const handle = async (request: Request) => {
    const call = await callOf(request);
    const chain = interceptors.reduceRight<() => Promise<Response>>(
      (proceed, intercept) => () => intercept(call, proceed),
      async () => app.fetch(request),
    );
    return chain();
  };
  const server = await listen(createServer(getRequestListener(handle, { overrideGlobalObjects: false })));
  world.url = server.url;

  return Object.assign(server, simulation, {
    interceptors,

    /** The environment variables that connect familiard to this GitHub as its App. */
    variables: {
      APP_ID: String(APP.id),
      PRIVATE_KEY: simulation.auth.privateKey,
      WEBHOOK_SECRET: simulation.webhooks.secret,
      GITHUB_CLIENT_ID: OAUTH_CLIENT.client_id,
      GITHUB_CLIENT_SECRET: OAUTH_CLIENT.client_secret,
      GITHUB_API_URL: server.url + API_PATH,
    },

    /** Creates a repository, and installs the App on its owner. Without `files`, it has no commit. */
    async addRepository({
      files,
      ...fields
    }: Pick<Repository, "owner" | "name" | "roles"> & Partial<Repository> & { files?: Files }) {
      const id = world.nextId();
      const defaults = {
        formerNames: [],
        isSelected: true,
        isPrivate: false,
        defaultBranch: "main",
        allowsDrafts: true,
        issues: [],
        checkRuns: [],
        statuses: [],
        rulesets: [],
      };
      const repo: Repository = { id, gitDir: join(folder, `${id}.git`), ...defaults, ...fields };
      await createGitStorage(repo);
      if (files) await commit(repo, `refs/heads/${repo.defaultBranch}`, files, "First commit");
      world.repositories.push(repo);
      world.install(repo.owner);
      return repo;
    },

    person: (repo: Repository, login: string) => person(simulation, repo, login),
  });
}

async function callOf(request: Request): Promise<Call> {
  const { pathname, searchParams } = new URL(request.url);
  const call = { method: request.method, query: Object.fromEntries(searchParams) };
  if (!pathname.startsWith(API_PATH)) return { ...call, kind: "other", path: pathname, body: undefined };
  return {
    ...call,
    kind: "api",
    path: pathname.slice(API_PATH.length),
    body: request.body ? parseJson(await request.clone().text()) : undefined,
  };
}
