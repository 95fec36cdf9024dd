import { existsSync } from "node:fs";
import { inject } from "vitest";
import { ROOT } from "./processes.ts";

const fromNpm = (path) => `${ROOT}test/node_modules/${path}`;

const CURRENT_NODE = `${ROOT}test/.node/bin/node`;

/** The Rust programs are used where a variable names them. */
const built = (driver, provider) => {
  const variable = `FAMILIARD_TEST_${driver.toUpperCase().replace("-", "_")}`;
  const standIns = `${ROOT}test/support/stand-ins`;
  return [
    {
      name: driver,
      driver,
      provider,
      command: [process.env[variable]],
      lacks: !process.env[variable] && `${variable} is not set`,
    },
    {
      name: `a stand-in for ${driver}`,
      driver,
      provider,
      command: [process.execPath, `${standIns}/${driver}.mjs`],
      mounts: [standIns],
      isStandIn: true,
    },
  ];
};

const ALL = [
  ...built("jcode-harness", "anthropic"),
  ...built("coven-code", "anthropic"),
  ...built("jcode", "anthropic"),
  ...[
    { driver: "codex", provider: "openai", model: "gpt-6-sol", command: [fromNpm(".bin/codex")] },
    {
      driver: "claude-code",
      provider: "anthropic",
      command: [fromNpm(`@anthropic-ai/claude-code-${process.platform}-${process.arch}/claude`)],
    },
    {
      driver: "pi",
      provider: "openai",
      command: [CURRENT_NODE, fromNpm("@earendil-works/pi-coding-agent/dist/bundle/cli.js")],
      mounts: [`${ROOT}test/.node`, fromNpm("")],
      lacks: !existsSync(CURRENT_NODE) && "it needs a newer Node.js, which ./dev installs with micromamba",
    },
    {
      driver: "opencode",
      provider: "anthropic",
      command: [fromNpm(`opencode-${process.platform}-${process.arch}/bin/opencode`)],
      lacks: process.platform !== "linux" && "only its builds for Linux are installed",
    },
  ].map((program) => ({ name: program.driver, ...program })),
];

/** The stand-ins in the fast suite, and the real programs in the slow one. */
export const PROGRAMS = ALL.filter(({ isStandIn = false }) => isStandIn === (inject("suite") === "fast"));

/** Harnesses send other requests for a model that they know, so the tests use real names. */
export const MODELS = { anthropic: "claude-sonnet-4-6", openai: "gpt-5.5" };

/** The options of a stage whose familiar has that program as its harness. */
export function using(
  { driver, provider, model = MODELS[provider], command, mounts },
  { familiar, config, entry } = {},
) {
  return {
    familiar: { harness: "tested", model: `${provider}/${model}`, ...familiar },
    config: { harnesses: { tested: { driver, command, mounts, ...entry } }, ...config },
  };
}

/** A model that runs one command, then says what `conclude` makes of its output. */
export function running(command, conclude = () => "Done.") {
  return ({ outputs, ...conversation }) =>
    outputs.length === 0 ? { run: command } : { say: conclude(outputs.at(-1), conversation) };
}
