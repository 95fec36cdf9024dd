// Sends deliveries and tasks, some twice, and has a schedule fire, while processes are killed, Redis fills up, the blob store goes down,
// git hangs, and GitHub fails and lags.
// Then counts each effect on GitHub, and each start of a harness.
// The seed fixes the requests and the order of the faults. Where each fault lands still depends on timing.

import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { Redis } from "ioredis";
import { git } from "../dist/git/git.js";
import { listen } from "../dist/host/sockets.js";
import { breakableFolder, breakableS3 } from "./blob-outages.mjs";
import { end, LOGIN, until, withRig } from "./rig.mjs";

const DEFAULTS = { seed: 1, deliveries: 1000, kills: 100, restarts: 10, fills: 10, outages: 10, hangs: 10 };
const { values } = parseArgs({
  options: Object.fromEntries(Object.keys(DEFAULTS).map((name) => [name, { type: "string" }])),
});
const plan = Object.fromEntries(
  Object.entries({ ...DEFAULTS, ...values }).map(([name, value]) => [name, Number(value)]),
);

const FAULT_GAP_MS = 2500;
const FULL_REDIS_MS = 2000;
const BLOB_OUTAGE_MS = 2000;
/** Longer than familiard waits before it counts a repository as stalled. */
const HUNG_GIT_MS = 8000;
const FIRING_SECONDS = 10;
const DELIVERIES_PER_TASK = 20;
const PATIENCE_MS = 15 * 60_000;

function generator(seed) {
  let state = seed * 7919;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

const byBot = (items) => items.filter(({ user }) => user.type === "Bot");
const ended = (thread, words) => ({
  statuses: byBot(thread.comments).length,
  endings: byBot(thread.comments).filter(({ body }) => words.test(body)).length,
});
const lines = async ({ gitDir }, ...args) => (await git(args, { cwd: gitDir })).split("\n").filter(Boolean);
const checksOn = ({ checkRuns }, commits) =>
  checkRuns.filter(({ head_sha }) => commits.includes(head_sha)).length;
const isReading = ({ method, path }) =>
  method === "GET" || /(git-upload-pack|graphql|access_tokens)$/.test(path);

/** Each makes one request, and returns a function that counts its effects. There must be one of each. */
const REQUESTS = [
  async ({ repo, alice }) => {
    const issue = await alice.openIssue({ title: "Bug", assignees: [LOGIN] });
    return async () => {
      const tips = await lines(
        repo,
        "for-each-ref",
        "--format=%(objectname)",
        `refs/heads/cody/issue-${issue.number}-*`,
      );
      const pulls = repo.issues.filter(({ pull }) => pull?.head.startsWith(`cody/issue-${issue.number}-`));
      return {
        ...ended(issue, /opened \[pull/),
        branches: tips.length,
        pulls: pulls.length,
        checks: checksOn(repo, tips),
      };
    };
  },
  async ({ repo, alice }, name) => {
    const pull = await alice.openPull({ head: name, files: { [name]: "x" } });
    const start = await lines(repo, "rev-parse", name);
    await alice.review(pull, { comments: [{ body: "@cody change this" }] });
    return async () => ({
      ...ended(pull, /cody pushed/),
      replies: byBot(pull.pull.comments).length,
      commits: (await lines(repo, "rev-list", `${start}..${name}`)).length,
      checks: checksOn(repo, start),
    });
  },
  async ({ alice }, name) => {
    const pull = await alice.openPull({ head: name, files: { [name]: "x" } });
    await alice.comment(pull, "@cody review");
    return () => ({ ...ended(pull, /posted \[a review/), reviews: byBot(pull.pull.reviews).length });
  },
  async ({ alice }) => {
    const issue = await alice.openIssue({ title: "How?", body: "@cody help" });
    return () => ended(issue, /Mention cody/);
  },
];

/** The harness and `verify` each call this server with a name for their run. `verify` starts only once the work is saved. */
const steps = new Map();
const witness = await listen(
  createServer((request, response) => {
    const [, step, run] = request.url.split("/");
    steps.set(run, [...(steps.get(run) ?? []), step]);
    response.end();
  }),
);
const { host, port } = new URL(witness.url);
const announce = (step) =>
  `bash -c 'exec 3<>/dev/tcp/127.0.0.1/${port}; printf "GET /${step}/$(cat run) HTTP/1.0\\r\\n\\r\\n" >&3; read -r _ <&3'`;

// The name also keeps any two runs from making the same commit.
// A schedule's firings have the same brief, so each also counts the commits before it.
const harness = `{ cat "$2"; grep -q Tidy "$2" && git rev-list --count HEAD; } | cksum | tr " " - > run; ${announce("harness")}; sleep 0.3`;
const policy = {
  limits: { concurrent_runs: 6, runs_per_day: 100_000 },
  network: { run: [host] },
  verify: [announce("verify"), "sleep 0.5"],
};

const schedules = { tidy: { cron: `*/${FIRING_SECONDS} * * * * *`, task: "Tidy up" } };
const installations = { acme: { repos: { scheduled: { policy: { schedules } } } } };

await withRig({ harness, config: { concurrency: 4, policy, installations } }, async (rig) => {
  const { github } = rig;
  const [choose, strike, fail] = [1, 2, 3].map((stream) => generator(plan.seed * 10 + stream));
  const pick = (items, random) => items[Math.floor(random() * items.length)];
  const places = await Promise.all(["a", "b", "c", "d"].map((name) => rig.addRepository(name)));
  // Half of the repositories take only signed commits, and one has a rule for their messages too.
  const conventional = {
    type: "commit_message_pattern",
    parameters: { operator: "regex", pattern: "^fix: " },
  };
  places[0].repo.rulesets.push({ branches: ["**"], rules: [{ type: "required_signatures" }] });
  places[1].repo.rulesets.push({ branches: ["**"], rules: [{ type: "required_signatures" }, conventional] });

  const scheduled = await rig.addRepository("scheduled");
  const api = async (path, { key, ...init } = {}) => {
    const headers = { authorization: `Bearer ${rig.env.FAMILIARD_ADMIN_TOKEN}`, "idempotency-key": key };
    const response = await fetch(`http://127.0.0.1:${rig.env.PORT}/api/v1/${path}`, { ...init, headers });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };

  const counters = [];
  const deliveries = [];
  while (deliveries.length < plan.deliveries) {
    const [counter, ...sent] = await github.webhooks.hold(() =>
      pick(REQUESTS, choose)(pick(places, choose), `work-${counters.length}`),
    );
    counters.push(counter);
    deliveries.push(...sent);
    for (const delivery of sent)
      if (choose() < 0.3) deliveries.splice(Math.floor(choose() * deliveries.length), 0, delivery);
  }

  github.world.privateTo = "acme";
  github.world.habits = { tokenDelayMs: 1000, lagMs: 1000, graphqlLimitEvery: 25 };
  await github.webhooks.greet();

  let failedWrites = 0;
  github.interceptors.push(async (call, proceed) => {
    if (isReading(call) || fail() >= 0.1) return proceed();
    failedWrites += 1;
    if (fail() < 0.5) await proceed();
    return Response.json({ message: "Bad Gateway" }, { status: 502 });
  });

  const setBlobsDown = await (rig.env.AWS_ENDPOINT_URL_S3 ? breakableS3(rig) : breakableFolder(rig));
  const breakBlobs = async () => {
    await setBlobsDown(true);
    await sleep(BLOB_OUTAGE_MS);
    await setBlobsDown(false);
  };

  const starts = {
    web: () => rig.serve("web"),
    one: () => rig.serve("worker", "one"),
    two: () => rig.serve("worker", "two"),
    redis: rig.startRedis,
  };
  const alive = {
    redis: rig.redis,
    web: await starts.web(),
    one: await starts.one(),
    two: await starts.two(),
  };
  const restart = async (name) => {
    await end(alive[name]);
    alive[name] = await starts[name]();
  };
  const fillRedis = async () => {
    const redis = new Redis(rig.env.REDIS_URL);
    const used = Number(/used_memory:(\d+)/.exec(await redis.info("memory"))[1]);
    await redis.config("SET", "maxmemory", Math.floor(0.8 * used));
    await sleep(FULL_REDIS_MS);
    await redis.config("SET", "maxmemory", 0);
    redis.disconnect();
  };
  let hang = { path: "none", until: 0 };
  let hungCalls = 0;
  github.interceptors.push(async ({ path }, proceed) => {
    if (!path.startsWith(hang.path) || Date.now() > hang.until) return proceed();
    hungCalls += 1;
    await sleep(hang.until - Date.now());
    return proceed();
  });
  const hangGit = () => {
    hang = { path: `/acme/${pick(places, strike).repo.name}.git/`, until: Date.now() + HUNG_GIT_MS };
  };

  const faults = Array.from({ length: plan.kills }, () => {
    const name = pick(["web", "one", "one", "two", "two"], strike);
    return () => restart(name);
  });
  for (const [times, fault] of [
    [plan.restarts, () => restart("redis")],
    [plan.fills, fillRedis],
    [plan.outages, breakBlobs],
    [plan.hangs, hangGit],
  ])
    for (let count = 0; count < times; count += 1)
      faults.splice(Math.floor(strike() * faults.length), 0, fault);

  // As on GitHub, a delivery that fails is not sent again unless familiard asks.
  const began = Date.now();
  let sent = 0;
  const tasks = [];
  // As a careful client would, it sends a task until it gets an answer. Then it sends it once more.
  const startTask = async (title) => {
    const { repo } = pick(places, choose);
    const request = {
      method: "POST",
      key: title,
      body: JSON.stringify({ repository: `acme/${repo.name}`, task: title }),
    };
    counters.push(() => ({
      pulls: repo.issues.filter((issue) => issue.pull && issue.title === title).length,
    }));
    for (const _ of [1, 2]) await until(() => api("runs", request).catch(() => sleep(500)), PATIENCE_MS);
  };
  const sendUpTo = async (share) => {
    for (; sent < deliveries.length * share; sent += 1) {
      github.webhooks.send(deliveries[sent]).catch(() => {});
      if (sent % DELIVERIES_PER_TASK === 0) tasks.push(startTask(`Task ${sent}`));
      await sleep(50);
    }
  };
  for (const [index, fault] of faults.entries())
    await Promise.all([
      sendUpTo((index + 1) / faults.length),
      sleep(FAULT_GAP_MS),
      sleep(strike() * 1000).then(fault),
    ]);
  await sendUpTo(1);
  await Promise.all(tasks);
  // A short run's faults can outlast every firing so far.
  const firedRuns = async () => (await api("runs?repository=acme/scheduled&limit=200")).items;
  await until(async () => (await sleep(200).then(firedRuns)).length > 0, PATIENCE_MS / 10).catch(() => {});
  await scheduled.alice.push({ ".github/familiars.yml": "schedules: { tidy: { enabled: false } }" });
  const firings = Math.ceil((Date.now() - began) / 1000 / FIRING_SECONDS) + 1;

  // familiard looks for missed deliveries every five minutes, and at each start. Starting it is quicker.
  const isAllDelivered = () => {
    const delivered = new Set(
      github.webhooks.attempts.filter(({ status }) => status === 200).map(({ delivery }) => delivery.id),
    );
    return deliveries.every(({ id }) => delivered.has(id));
  };
  for (let round = 0; round < 20 && !isAllDelivered(); round += 1) {
    await restart("web");
    await until(isAllDelivered, 12_000).catch(() => {});
  }
  const isQuiet = async () => (await rig.isIdle()) && sleep(1000).then(rig.isIdle);
  const hasEnded = await until(() => sleep(500).then(isQuiet), PATIENCE_MS).catch(() => false);
  if (!hasEnded) console.log("The queues did not empty.");

  // A firing is skipped while the last run is under way, so there can be fewer runs. Each must have added one commit.
  const fired = await firedRuns();
  const pulls = scheduled.repo.issues.filter(({ pull }) => pull);
  const commits = pulls[0] ? await lines(scheduled.repo, "rev-list", `main..${pulls[0].pull.head}`) : [];
  counters.push(() => ({
    pulls: pulls.length,
    commits: 1 + commits.length - fired.length,
    firings: 1 + Math.max(fired.length - firings, 0),
  }));

  const tally = { effects: 0, lost: 0, duplicated: 0 };
  for (const [index, counter] of counters.entries()) {
    const effects = await counter();
    const counts = Object.values(effects);
    tally.effects += counts.length;
    tally.lost += counts.filter((count) => count < 1).length;
    tally.duplicated += counts.reduce((sum, count) => sum + Math.max(count - 1, 0), 0);
    if (counts.some((count) => count !== 1)) console.log(`Request ${index}:`, effects);
  }
  // A check run that never ends has lost its result.
  tally.lost += places
    .flatMap(({ repo }) => repo.checkRuns)
    .filter(({ status }) => status !== "completed").length;
  // So has a temporary ref that is still there.
  for (const { repo } of places) tally.lost += (await lines(repo, "for-each-ref", "refs/familiard")).length;
  const harnessStarts = [...steps.values()].flat().filter((step) => step === "harness").length;
  const verified = [...steps.values()].filter((taken) => taken.includes("verify"));
  const repaid = verified.filter((taken) => taken.lastIndexOf("harness") > taken.indexOf("verify")).length;
  const resumed = verified.filter((taken) => taken.lastIndexOf("verify") > taken.indexOf("verify")).length;
  tally.duplicated += repaid;
  const missed = github.webhooks.attempts.filter(({ status }) => status !== 200).length;
  console.log(
    `Seed ${plan.seed}: ${deliveries.length} deliveries for ${counters.length} requests and ${tally.effects} effects, in ${Math.round((Date.now() - began) / 1000)} s.`,
  );
  console.log(
    `${plan.kills} SIGKILLs of familiard, ${plan.restarts} of Redis, ${failedWrites} failed writes, ${missed} failed deliveries.`,
  );
  console.log(
    `${tasks.length} of the requests were tasks from the API. A schedule made ${fired.length} runs.`,
  );
  console.log(
    `Redis was full ${plan.fills} times, the blob store was down ${plan.outages} times, and git hung ${plan.hangs} times, which caught ${hungCalls} calls.`,
  );
  console.log(
    `${harnessStarts} harness starts for ${steps.size} runs. Of the ${verified.length} that saved work, ${resumed} went on from it, and ${repaid} started their harness again.`,
  );
  console.log(`Lost: ${tally.lost}. Duplicated: ${tally.duplicated}.`);
  process.exitCode = hasEnded && tally.lost + tally.duplicated === 0 ? 0 : 1;
});
await witness[Symbol.asyncDispose]();
