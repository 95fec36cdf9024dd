import { cp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startService } from "../../app.ts";
import { parseConfig } from "../../config/config.ts";
import { parseEnvironment } from "../../config/environment.ts";
import { DEFAULT_SANDBOX, type SandboxBackend } from "../../config/schema.ts";
import { checkGit } from "../../git/git.ts";
import { messageOf } from "../../host/errors.ts";
import { scratchFolder } from "../../host/folders.ts";
import { startBackend } from "../../sandbox/backends.ts";
import { startSimulatedGitHub } from "../../simulator/github/simulated-github.ts";
import { startScriptedModel } from "../../simulator/model/scripted-model.ts";
import { waitForStopSignal } from "../signals.ts";
import { printHeading, printStep } from "./narrator.ts";
import { LOGIN, setUpDemo } from "./play.ts";
import { VERIFY } from "./story.ts";

export async function demo({
  harness,
  serve,
  verbose = false,
}: {
  harness: "example" | "codex";
  serve?: boolean;
  verbose?: boolean;
}): Promise<void> {
  const stop = new AbortController();
  const stopped = waitForStopSignal().then(() => stop.abort(new Error("\nThe demo was stopped.")));
  await checkGit();
  await using folder = await scratchFolder(tmpdir());

  printHeading("familiard demo");
  printStep("simulated", "GitHub, and the model, which follows a script. Both are on loopback.");
  const backend = await chooseBackend(folder.path);
  const sandbox = backend === "bubblewrap" ? "the bubblewrap sandbox, " : "";
  printStep(
    "real",
    `The server, Redis, queues, git, ${sandbox}the gateway,\nand the harness: ${harness === "codex" ? "Codex" : "examples/runtime"}.`,
  );

  await using github = await startSimulatedGitHub(join(folder.path, "github"));
  const { script, play, seedDashboard } = await setUpDemo(github, { isVerbose: verbose });
  await using model = await startScriptedModel(script);

  // Use a copy, since the package may be installed at a path that the sandbox reserves, such as /workspace.
  const runtime = join(folder.path, "runtime");
  await cp(new URL("../../../examples/runtime", import.meta.url), runtime, { recursive: true });
  const file = {
    familiars: [
      { id: "cody", display_name: "Cody", login: LOGIN, harness, model: "scripted/demo", reviewer: "nova" },
      { id: "nova", display_name: "Nova", harness, model: "scripted/demo" },
    ],
    harnesses: {
      example: {
        driver: "contract",
        command: [process.execPath, join(runtime, "main.mjs")],
        mounts: [runtime],
      },
    },
    providers: {
      scripted: {
        api: "openai",
        base_url: `${model.url}/v1`,
        key_env: "MODEL_KEY",
        prices: { demo: { input: 3, output: 15 } },
      },
    },
    sandbox: { backend },
    policy: { memory: { enabled: true }, verify: [VERIFY] },
  };
  const config = parseConfig(JSON.stringify(file), "familiard.yml");
  const local = {
    HOST: "127.0.0.1",
    PORT: "0",
    LOG_LEVEL: "error",
    FAMILIARD_DATA_DIR: join(folder.path, "data"),
  };
  const env = parseEnvironment({ ...github.variables, ...local, MODEL_KEY: model.key }, config);

  await using service = await startService({ config, env });
  github.webhooks.url = service.webhookUrl ?? "";
  await play(service.store, stop.signal);
  if (serve) {
    await seedDashboard(service.store);
    printHeading(`The dashboard is open. Sign in as Alice: ${service.url}/sign-in/github`);
    printStep(
      "waiting",
      "A change to release, a memory to approve, and a run to watch or cancel. Ctrl-C ends the demo.",
    );
    return await stopped;
  }
  printHeading(
    `Six runs in ${process.uptime().toFixed(1)} s. The README shows how to connect a real GitHub App.`,
  );
}

/** Falls back to no sandbox. `serve` never does, but the demo runs only the commands in its own script. */
async function chooseBackend(scratch: string): Promise<SandboxBackend> {
  try {
    await startBackend(DEFAULT_SANDBOX, scratch);
    return "bubblewrap";
  } catch (error) {
    printStep(
      "no sandbox",
      `${messageOf(error)}\nThe demo goes on without one, since every command that it runs is in its own script.`,
    );
    return "none";
  }
}
