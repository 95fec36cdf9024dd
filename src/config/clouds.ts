// What Bedrock, Vertex and Azure need in a provider's entry, and where their libraries look for credentials.

import { join } from "node:path";
import { isSecureUrl } from "../host/sockets.ts";
import type { Cloud, ModelApi, Provider } from "./schema.ts";

type Variables = Record<string, string>;

type CloudSettings = {
  /** The first is the default. */
  apis: [ModelApi, ...ModelApi[]];
  required: ("region" | "project" | "base_url")[];
  defaultUrl?(region: string): string;
  /** Added to a `base_url` that has no path, which is how the clouds' consoles show one. */
  paths: Partial<Record<ModelApi, string>>;
  /** An API key, which the vendors' SDKs prefer to any other credential. */
  keyVariables: Partial<Record<ModelApi, string>>;
  secretVariables: string[];
  /** The variables that its library reads. */
  libraryVariables: RegExp;
};

const CLOUDS: Record<Cloud, CloudSettings> = {
  bedrock: {
    apis: ["anthropic"],
    required: ["region"],
    defaultUrl: (region) => `https://bedrock-runtime.${region}.amazonaws.com`,
    paths: {},
    keyVariables: { anthropic: "AWS_BEARER_TOKEN_BEDROCK" },
    secretVariables: ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"],
    libraryVariables: /^AWS_/,
  },
  vertex: {
    apis: ["anthropic"],
    required: ["region", "project"],
    defaultUrl(region) {
      if (region === "global") return "https://aiplatform.googleapis.com";
      const isMultiRegion = region === "us" || region === "eu";
      return `https://${isMultiRegion ? `aiplatform.${region}.rep` : `${region}-aiplatform`}.googleapis.com`;
    },
    paths: { anthropic: "/v1" },
    keyVariables: {},
    secretVariables: [],
    libraryVariables: /^(GOOGLE_|GCE_METADATA_|CLOUDSDK_CONFIG$|METADATA_SERVER_DETECTION$)/,
  },
  azure: {
    apis: ["openai", "anthropic"],
    required: ["base_url"],
    paths: { openai: "/openai/v1", anthropic: "/anthropic" },
    keyVariables: { openai: "AZURE_OPENAI_API_KEY", anthropic: "ANTHROPIC_FOUNDRY_API_KEY" },
    secretVariables: ["AZURE_CLIENT_SECRET", "AZURE_CLIENT_CERTIFICATE_PASSWORD", "IDENTITY_HEADER"],
    libraryVariables: /^(AZURE_|IDENTITY_(ENDPOINT|HEADER)$)/,
  },
};

const FILE_VARIABLES = [
  "AWS_SHARED_CREDENTIALS_FILE",
  "AWS_WEB_IDENTITY_TOKEN_FILE",
  "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
  "GOOGLE_APPLICATION_CREDENTIALS",
  "CLOUDSDK_CONFIG",
  "AZURE_CLIENT_CERTIFICATE_PATH",
  "AZURE_FEDERATED_TOKEN_FILE",
  "AZURE_CONFIG_DIR",
];
const HOME_FOLDERS = [".aws", ".config/gcloud", ".azure"];

/** Fills in the API and the address of a cloud's provider, or says what is wrong with its entry. */
export function resolveCloud(cloud: Cloud, entry: Partial<Provider>): Provider | { problem: string } {
  const { apis, required, defaultUrl, paths } = CLOUDS[cloud];
  const { api = apis[0], region = "" } = entry;
  if (!apis.includes(api)) return { problem: `is on ${cloud}, whose api must be ${apis.join(" or ")}` };
  const missing = required.filter((key) => entry[key] === undefined);
  if (missing.length > 0) return { problem: `is on ${cloud}, and needs a ${missing.join(" and a ")}` };
  const unused = (["region", "project"] as const).find((key) => entry[key] && !required.includes(key));
  if (unused) return { problem: `is on ${cloud}, which takes no ${unused}` };

  const url = new URL(entry.base_url ?? defaultUrl?.(region) ?? "");
  if (!isSecureUrl(url))
    return { problem: "needs an https base_url. Plain http is allowed on loopback only" };
  if (url.pathname === "/") url.pathname = paths[api] ?? "/";
  return { ...entry, api, base_url: url.href };
}

/** The variable that holds a provider's API key. A cloud's usual one need not be set, unlike a `key_env`. */
export function keyVariableOf({ key_env, cloud, api }: Provider): string | undefined {
  return key_env ?? (cloud && CLOUDS[cloud].keyVariables[api]);
}

/** The variables that may hold one of a provider's secrets. */
export function secretVariablesOf(provider: Provider): string[] {
  const key = keyVariableOf(provider);
  return [...(key ? [key] : []), ...(provider.cloud ? CLOUDS[provider.cloud].secretVariables : [])];
}

/** The clouds' libraries read only the process's environment, and would miss what `.env` says. */
export function exportToLibraries(variables: Variables, providers: Provider[]): void {
  const patterns = providers.flatMap(({ cloud }) => (cloud ? [CLOUDS[cloud].libraryVariables] : []));
  // S3 has the same library as Bedrock.
  if (variables.FAMILIARD_BLOB_URL?.startsWith("s3:")) patterns.push(CLOUDS.bedrock.libraryVariables);
  for (const [name, value] of Object.entries(variables))
    if (patterns.some((pattern) => pattern.test(name))) process.env[name] = value;
}

/** The files and folders in which the clouds' libraries find credentials. */
export function credentialPathsOf(variables: Variables): string[] {
  const { HOME } = variables;
  const inHome = HOME ? HOME_FOLDERS.map((folder) => join(HOME, folder)) : [];
  return [...FILE_VARIABLES.flatMap((name) => variables[name] ?? []), ...inHome];
}
