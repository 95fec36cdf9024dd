// The settings and secrets that come from environment variables and `.env`.

import { createPrivateKey } from "node:crypto";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { getPrivateKey } from "@probot/get-private-key";
import { z } from "zod";
import { isSecureUrl } from "../host/sockets.ts";
import type { TraceSettings } from "../host/tracing.ts";
import { credentialPathsOf, exportToLibraries, secretVariablesOf } from "./clouds.ts";
import type { Config } from "./config.ts";
import { findUnexpanded, readEnvFile } from "./env-file.ts";
import { configuredSecrets, readTokens, tokenHolders } from "./secrets.ts";

export type Variables = Record<string, string>;

const DEFAULT_DATA_DIR = ".familiard";

const required = (what: string) => z.string({ error: `is not set. It is ${what}.` });

const MIN_TOKEN_LENGTH = 16;
const MIN_DIFFERENT_CHARACTERS = 6;

/** What people type in place of a token: a stock word, a count, or one piece repeated. */
const STOCK_TOKEN =
  /^(password|change[-_ ]?me|0?123456|qwerty)[\d\W]*$|^abcdefghijklm|^openssl |^(your|replace|change)[-_ ]|^<.*>$|^(.{1,12})\3+$/i;

const accessToken = z
  .string()
  .trim()
  .refine(
    (token) =>
      token.length >= MIN_TOKEN_LENGTH &&
      new Set(token).size >= MIN_DIFFERENT_CHARACTERS &&
      !STOCK_TOKEN.test(token),
    `could be guessed: it needs ${MIN_TOKEN_LENGTH} or more random characters. Run openssl rand -hex 32, and paste what it prints.`,
  )
  .optional();

const port = z.coerce.number("must be a port number.").int().min(0).max(65_535);

const BLOB_URL = /^(file:\/\/(?=\/)|s3:\/\/[a-z\d][a-z\d.-]*)(\/([^#?%]|%[\dA-Fa-f]{2})*)?$/;

const environmentSchema = z.object({
  APP_ID: required("the App ID on the App's settings page")
    .trim()
    .regex(/^\d+$/, "must be the App's numeric id."),
  WEBHOOK_SECRET: required("the webhook secret on the App's settings page"),
  HOST: z.string().default("localhost"),
  PORT: port.default(3000),
  FAMILIARD_WORKER_PORT: port.optional(),
  LOG_LEVEL: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["trace", "debug", "info", "warn", "error", "fatal", "silent"]))
    .default("info"),
  WEBHOOK_PROXY_URL: z.url({ protocol: /^https?$/, error: "must be an http or https URL." }).optional(),
  GITHUB_API_URL: z
    .url({ abort: true, error: "must be a URL, such as https://HOST/api/v3." })
    .refine((url) => isSecureUrl(new URL(url)), "must use https. Plain http is allowed on loopback only.")
    .transform((url) => url.replace(/\/+$/, ""))
    .default("https://api.github.com"),
  REDIS_URL: z.url({ protocol: /^rediss?$/, error: "must be a redis:// or rediss:// URL." }).optional(),
  FAMILIARD_BLOB_URL: z
    .string()
    .trim()
    .regex(BLOB_URL, "must be file:///FOLDER or s3://BUCKET/PREFIX. Write #, ? and % as %23, %3F and %25.")
    .optional(),
  FAMILIARD_PUBLIC_URL: z
    .url({
      protocol: /^https?$/,
      error: "must be a URL, such as https://familiard.example.com.",
      abort: true,
    })
    .refine((url) => new URL(url).pathname === "/", "must have no path.")
    .transform((url) => new URL(url).origin)
    .optional(),
  FAMILIARD_ADMIN_TOKEN: accessToken,
  FAMILIARD_METRICS_TOKEN: accessToken,
  OTEL_EXPORTER_OTLP_ENDPOINT: z
    .url({ protocol: /^https?$/, error: "must be an http or https URL, such as http://localhost:4318." })
    .optional(),
  OTEL_EXPORTER_OTLP_PROTOCOL: z.string().trim().default("http/protobuf"),
  OTEL_EXPORTER_OTLP_HEADERS: z.string().default(""),
  OTEL_RESOURCE_ATTRIBUTES: z.string().default(""),
  OTEL_SERVICE_NAME: z.string().default("familiard"),
  GITHUB_CLIENT_ID: z.string().trim().optional(),
  GITHUB_CLIENT_SECRET: z.string().trim().optional(),
  FAMILIARD_DATA_DIR: z
    .string()
    .default(DEFAULT_DATA_DIR)
    .transform((path) => resolve(path)),
});

export type Environment = z.output<typeof environmentSchema> & {
  privateKey: string;
  /** The API keys and other secrets of the providers that familiars use, by variable name. */
  modelKeys: Variables;
  /** The same for the operator's registries and MCP servers. */
  tokens: Variables;
  /** Values that must never be shown. */
  secrets: string[];
  store: ReturnType<typeof storeSettingsOf>;
  /** Missing while tracing is off. */
  tracing?: TraceSettings;
  /** Files and folders that no sandbox may see. */
  secretPaths: string[];
};

/**
 * Merges `envFile` with the process's environment, which wins. An empty variable counts as not set. Throws if one that
 * familiard or `config` uses would be misread. Those of a cloud that `config` uses are also put in the process's environment.
 */
export async function readVariables(envFile: string | undefined, config?: Config): Promise<Variables> {
  const providers = (config?.familiars ?? []).flatMap(({ model }) => model?.provider ?? []);
  const used = [
    ...Object.keys(environmentSchema.shape),
    ..."PRIVATE_KEY PRIVATE_KEY_PATH AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY".split(" "),
    ...providers.flatMap(secretVariablesOf),
    ...(config ? tokenHolders(config) : []).flatMap(({ token_env }) => token_env ?? []),
  ];
  const takenFromFile = used.filter((name) => !process.env[name]);
  const fromFile = envFile === undefined ? {} : await readEnvFile(envFile, takenFromFile);
  const all = [...Object.entries(fromFile), ...Object.entries(process.env)];
  const variables = Object.fromEntries(all.filter((entry): entry is [string, string] => Boolean(entry[1])));

  const problems = findUnexpanded(variables, [...new Set(used)]);
  if (problems.length > 0) throw new Error(problems.join("\n"));
  exportToLibraries(variables, providers);
  return variables;
}

/**
 * Validates the variables, and throws one error that lists every problem. Only a process that runs harnesses needs
 * model keys and tokens.
 */
export function parseEnvironment(
  variables: Variables,
  config: Config | undefined,
  { runsHarnesses = true } = {},
): Environment {
  const parsed = environmentSchema.safeParse(variables);
  const problems = (parsed.error?.issues ?? []).map(({ path, message }) => `${path.join(".")} ${message}`);
  const privateKey = readPrivateKey(variables, problems);

  const { modelKeys, missing: missingKeys } = readModelKeys(variables, config?.familiars ?? []);
  const { tokens, missing: missingTokens } = readTokens(variables, config ? tokenHolders(config) : []);
  if (runsHarnesses) problems.push(...missingKeys, ...missingTokens);

  if (!parsed.success || problems.length > 0) throw new Error(problems.join("\n"));
  const {
    WEBHOOK_SECRET,
    REDIS_URL,
    FAMILIARD_ADMIN_TOKEN = "",
    FAMILIARD_METRICS_TOKEN = "",
    GITHUB_CLIENT_SECRET = "",
  } = parsed.data;
  const redisPassword = REDIS_URL ? new URL(REDIS_URL).password : "";
  return {
    ...parsed.data,
    privateKey,
    modelKeys,
    tokens,
    secrets: [
      WEBHOOK_SECRET,
      FAMILIARD_ADMIN_TOKEN,
      FAMILIARD_METRICS_TOKEN,
      GITHUB_CLIENT_SECRET,
      privateKey.trim(),
      redisPassword,
      parsed.data.OTEL_EXPORTER_OTLP_HEADERS,
      variables.AWS_SECRET_ACCESS_KEY ?? "",
      variables.AWS_SESSION_TOKEN ?? "",
      ...Object.values(modelKeys),
      ...(config ? configuredSecrets(config, tokens) : []),
    ],
    store: storeSettingsOf(variables),
    tracing: traceSettingsOf(parsed.data),
    secretPaths: secretPathsOf(variables),
  };
}

function traceSettingsOf(env: z.output<typeof environmentSchema>): TraceSettings | undefined {
  const { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint, OTEL_EXPORTER_OTLP_PROTOCOL: protocol } = env;
  if (!endpoint) return undefined;
  if (protocol !== "http/protobuf" && protocol !== "http/json")
    throw new Error(
      "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or http/json. A collector usually takes those on port 4318.",
    );
  return {
    url: `${endpoint.replace(/\/$/, "")}/v1/traces`,
    isJson: protocol === "http/json",
    headers: env.OTEL_EXPORTER_OTLP_HEADERS,
    resource: env.OTEL_RESOURCE_ATTRIBUTES,
    service: env.OTEL_SERVICE_NAME,
  };
}

/** Parses only the App's credentials, so that `doctor` can reach GitHub even when other variables are wrong. */
export function parseAppCredentials(variables: Variables) {
  const problems: string[] = [];
  const { data } = environmentSchema.pick({ APP_ID: true, GITHUB_API_URL: true }).safeParse(variables);
  const privateKey = readPrivateKey(variables, problems);
  return data && problems.length === 0 ? { ...data, privateKey } : undefined;
}

/** The address of GitHub's API, or undefined if it is not valid. */
export function apiUrlOf({ GITHUB_API_URL }: Variables): string | undefined {
  return environmentSchema.shape.GITHUB_API_URL.safeParse(GITHUB_API_URL).data;
}

export type S3Settings = {
  endpoint?: string;
  region?: string;
  credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
};

/** Where Redis and the blobs are. AWS's client reads its usual variables itself, but would miss those in `.env`. */
export function storeSettingsOf(variables: Variables) {
  const {
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_SESSION_TOKEN: sessionToken,
  } = variables;
  const s3: S3Settings = {
    endpoint: variables.AWS_ENDPOINT_URL_S3 ?? variables.AWS_ENDPOINT_URL,
    region: variables.AWS_REGION ?? variables.AWS_DEFAULT_REGION ?? "us-east-1",
    credentials: accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined,
  };
  const [dataDir = ""] = secretPathsOf(variables);
  return { url: variables.REDIS_URL, dataDir, blobUrl: variables.FAMILIARD_BLOB_URL?.trim(), s3 };
}

export function hasValidStoreUrls(variables: Variables): boolean {
  return environmentSchema.pick({ REDIS_URL: true, FAMILIARD_BLOB_URL: true }).safeParse(variables).success;
}

/** Collects the API keys and cloud secrets for these familiars' models. `missing` has an error message for each key that is not set. */
export function readModelKeys(variables: Variables, familiars: Config["familiars"]) {
  const modelKeys: Variables = {};
  const missing: string[] = [];
  for (const { id, model } of familiars) {
    for (const name of model ? secretVariablesOf(model.provider) : []) {
      const key = variables[name]?.trim();
      if (key) modelKeys[name] = key;
      else if (name === model?.provider.key_env)
        missing.push(`${name} is not set. It is the API key for the model of ${id}.`);
    }
  }
  return { modelKeys, missing };
}

export function secretPathsOf(variables: Variables): string[] {
  const {
    FAMILIARD_DATA_DIR = DEFAULT_DATA_DIR,
    PRIVATE_KEY_PATH = ".env",
    FAMILIARD_BLOB_URL = "",
  } = variables;
  const blobs =
    FAMILIARD_BLOB_URL.startsWith("file:") && BLOB_URL.test(FAMILIARD_BLOB_URL)
      ? [fileURLToPath(FAMILIARD_BLOB_URL)]
      : [];
  return [FAMILIARD_DATA_DIR, ".env", PRIVATE_KEY_PATH, ...blobs, ...credentialPathsOf(variables)].map(
    (path) => resolve(path),
  );
}

function readPrivateKey(variables: Variables, problems: string[]): string {
  if (!variables.PRIVATE_KEY && !variables.PRIVATE_KEY_PATH) {
    problems.push(
      "PRIVATE_KEY_PATH (or PRIVATE_KEY) is not set. It is the .pem file from the App's settings page.",
    );
    return "";
  }
  try {
    return createPrivateKey(getPrivateKey({ env: variables }) ?? "")
      .export({ type: "pkcs8", format: "pem" })
      .toString();
  } catch {
    problems.push(
      variables.PRIVATE_KEY
        ? "PRIVATE_KEY is not a private key. Give the whole text of the App's .pem file, in double quotes."
        : `PRIVATE_KEY_PATH is ${variables.PRIVATE_KEY_PATH}, where no private key can be read.`,
    );
    return "";
  }
}
