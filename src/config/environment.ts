import { createPrivateKey } from "node:crypto";
import { resolve } from "node:path";
import { getPrivateKey } from "@probot/get-private-key";
import dotenv from "dotenv";
import { z } from "zod";
import { isPrivateTransport } from "../host/sockets.ts";
import type { Config } from "./config.ts";
import { readTextFile } from "./text-file.ts";

export type Variables = Record<string, string>;

const DATA_DIR = ".familiard";

const required = (what: string) => z.string({ error: `is not set. It is ${what}.` });

const variables = z.object({
  APP_ID: required("the App ID on the App's settings page")
    .trim()
    .regex(/^\d+$/, "must be the App's numeric id."),
  WEBHOOK_SECRET: required("the webhook secret on the App's settings page"),
  HOST: z.string().default("localhost"),
  PORT: z.coerce.number("must be a port number.").int().min(0).max(65_535).default(3000),
  LOG_LEVEL: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["trace", "debug", "info", "warn", "error", "fatal", "silent"]))
    .default("info"),
  WEBHOOK_PROXY_URL: z.url({ protocol: /^https?$/, error: "must be an http or https URL." }).optional(),
  GITHUB_API_URL: z
    .url({ abort: true, error: "must be a URL, such as https://HOST/api/v3." })
    .refine(
      (url) => isPrivateTransport(new URL(url)),
      "must use https. Plain http is allowed on loopback only.",
    )
    .transform((url) => url.replace(/\/+$/, ""))
    .default("https://api.github.com"),
  REDIS_URL: z.url({ protocol: /^rediss?$/, error: "must be a redis:// or rediss:// URL." }).optional(),
  FAMILIARD_PUBLIC_URL: z
    .url({
      protocol: /^https?$/,
      error: "must be a URL, such as https://familiard.example.com.",
      abort: true,
    })
    .refine((url) => new URL(url).pathname === "/", "must have no path.")
    .transform((url) => new URL(url).origin)
    .optional(),
  FAMILIARD_ADMIN_TOKEN: z
    .string()
    .trim()
    .min(8, "is too short. Make one with: openssl rand -hex 32")
    .optional(),
  GITHUB_CLIENT_ID: z.string().trim().optional(),
  GITHUB_CLIENT_SECRET: z.string().trim().optional(),
  FAMILIARD_DATA_DIR: z
    .string()
    .default(DATA_DIR)
    .transform((path) => resolve(path)),
});

export type Environment = z.output<typeof variables> & {
  privateKey: string;
  /** The keys of the providers that familiars use, by the name of their variable. */
  modelKeys: Variables;
  /** Values that must never be shown. */
  secrets: string[];
  /** Files and folders that no sandbox may see. */
  secretPaths: string[];
};

/** The process's variables over those in `.env`. An empty one counts as not set. */
export async function readVariables(): Promise<Variables> {
  const fromFile = dotenv.parse((await readTextFile(".env")) ?? "");
  const all = [...Object.entries(fromFile), ...Object.entries(process.env)];
  return Object.fromEntries(all.filter((entry): entry is [string, string] => Boolean(entry[1])));
}

/** The error lists everything that is missing or wrong. Only a process that runs harnesses needs model keys. */
export function parseEnvironment(
  given: Variables,
  config: Pick<Config, "familiars">,
  { needsModelKeys = true } = {},
): Environment {
  const parsed = variables.safeParse(given);
  const problems = (parsed.error?.issues ?? []).map(({ path, message }) => `${path.join(".")} ${message}`);
  const privateKey = readPrivateKey(given, problems);

  const { modelKeys, missing } = readModelKeys(given, config.familiars);
  if (needsModelKeys) problems.push(...missing);

  if (!parsed.success || problems.length > 0) throw new Error(problems.join("\n"));
  const { WEBHOOK_SECRET, REDIS_URL, FAMILIARD_ADMIN_TOKEN = "", GITHUB_CLIENT_SECRET = "" } = parsed.data;
  const redisPassword = REDIS_URL ? new URL(REDIS_URL).password : "";
  return {
    ...parsed.data,
    privateKey,
    modelKeys,
    secrets: [
      WEBHOOK_SECRET,
      FAMILIARD_ADMIN_TOKEN,
      GITHUB_CLIENT_SECRET,
      privateKey.trim(),
      redisPassword,
      ...Object.values(modelKeys),
    ],
    secretPaths: secretPathsOf(given),
  };
}

/** Only what it takes to reach GitHub as the App, whatever else is wrong. */
export function parseAppCredentials(given: Variables) {
  const problems: string[] = [];
  const { data } = variables.pick({ APP_ID: true, GITHUB_API_URL: true }).safeParse(given);
  const privateKey = readPrivateKey(given, problems);
  return data && problems.length === 0 ? { ...data, privateKey } : undefined;
}

export function hasValidRedisUrl({ REDIS_URL }: Variables): boolean {
  return variables.shape.REDIS_URL.safeParse(REDIS_URL).success;
}

/** The keys that these familiars' models need, and a complaint for each that is not set. */
export function readModelKeys(given: Variables, familiars: Config["familiars"]) {
  const modelKeys: Variables = {};
  const missing: string[] = [];
  for (const { id, model } of familiars) {
    const name = model?.provider.key_env;
    if (name === undefined) continue;
    const key = given[name]?.trim();
    if (key) modelKeys[name] = key;
    else missing.push(`${name} is not set. It is the API key for the model of ${id}.`);
  }
  return { modelKeys, missing };
}

export function secretPathsOf({
  FAMILIARD_DATA_DIR = DATA_DIR,
  PRIVATE_KEY_PATH = ".env",
}: Variables): string[] {
  return [FAMILIARD_DATA_DIR, ".env", PRIVATE_KEY_PATH].map((path) => resolve(path));
}

function readPrivateKey(given: Variables, problems: string[]): string {
  if (!given.PRIVATE_KEY && !given.PRIVATE_KEY_PATH) {
    problems.push(
      "PRIVATE_KEY_PATH (or PRIVATE_KEY) is not set. It is the .pem file from the App's settings page.",
    );
    return "";
  }
  try {
    return createPrivateKey(getPrivateKey({ env: given }) ?? "")
      .export({ type: "pkcs8", format: "pem" })
      .toString();
  } catch {
    problems.push(
      given.PRIVATE_KEY
        ? "PRIVATE_KEY is not a private key. Give the whole text of the App's .pem file, in double quotes."
        : `PRIVATE_KEY_PATH is ${given.PRIVATE_KEY_PATH}, where no private key can be read.`,
    );
    return "";
  }
}
