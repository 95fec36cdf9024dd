// The environment variables that make the programs in a sandbox use their gateway. They are variables, and never
// files in `$HOME`, because a snapshot would keep a file with one run's port or certificate for the next.

import { TRUST_FILES } from "./trusted-certificates.ts";

/** OpenSSL, Go and uv; curl; Python's requests; pip; git; cargo; micromamba. */
const BUNDLE_VARIABLES = [
  "SSL_CERT_FILE",
  "CURL_CA_BUNDLE",
  "REQUESTS_CA_BUNDLE",
  "PIP_CERT",
  "GIT_SSL_CAINFO",
  "CARGO_HTTP_CAINFO",
  "MAMBA_SSL_VERIFY",
];

/**
 * `folder` holds the `TRUST_FILES`. With `isRequired`, they have the gateway's own certificate, so they replace any
 * files that the operator's environment names.
 */
export type ClientTrust = { folder: string; isRequired: boolean };

type Variables = Record<string, string>;

/** Adds the gateway at `url` to a command's variables. */
export function withGateway(env: Variables, { url, trust }: { url: string; trust?: ClientTrust }): Variables {
  const certificates = trust && certificateVariables(trust.folder);
  const keyStore = trust
    ? [property("javax.net.ssl.trustStore", `${trust.folder}/${TRUST_FILES.keyStore}`)]
    : [];
  // Of two values for one property, Java takes the later.
  const javaOptions = [
    // Java takes its home from /etc/passwd, where a container's user has none. Maven and Gradle keep their caches there.
    ...(env.HOME ? [property("user.home", env.HOME)] : []),
    ...(trust?.isRequired ? [env.JAVA_TOOL_OPTIONS, ...keyStore] : [...keyStore, env.JAVA_TOOL_OPTIONS]),
    ...javaProxyOptions(new URL(url)),
  ];
  return {
    ...(trust?.isRequired ? { ...env, ...certificates } : { ...certificates, ...env }),
    ...proxyVariables(url),
    JAVA_TOOL_OPTIONS: javaOptions.filter(Boolean).join(" "),
  };
}

function certificateVariables(folder: string): Variables {
  return {
    NODE_EXTRA_CA_CERTS: `${folder}/${TRUST_FILES.extra}`,
    SYSTEM_WGETRC: `${folder}/${TRUST_FILES.wgetSettings}`,
    ...Object.fromEntries(BUNDLE_VARIABLES.map((name) => [name, `${folder}/${TRUST_FILES.bundle}`])),
  };
}

function proxyVariables(url: string): Variables {
  const usual = { HTTP_PROXY: url, HTTPS_PROXY: url, NO_PROXY: "localhost,127.0.0.1,::1" };
  return {
    ...usual,
    ...Object.fromEntries(Object.entries(usual).map(([name, value]) => [name.toLowerCase(), value])),
    // Yarn 2 and later read only their own.
    YARN_HTTP_PROXY: url,
    YARN_HTTPS_PROXY: url,
    NODE_USE_ENV_PROXY: usesProxyVariables(process.versions.node),
  };
}

/** Java bypasses a proxy for loopback by default. */
function javaProxyOptions({ hostname, port }: URL): string[] {
  return [
    ...["http", "https"].flatMap((scheme) => [
      property(`${scheme}.proxyHost`, hostname),
      property(`${scheme}.proxyPort`, port),
    ]),
    // Maven 3.9 and Maven 4 each ignore those properties without one of these.
    property("aether.connector.http.useSystemProperties", "true"),
    property("aether.transport.apache.useSystemProperties", "true"),
  ];
}

function property(name: string, value: string): string {
  return /[\s']/.test(value) ? `"-D${name}=${value}"` : `-D${name}=${value}`;
}

/** The value of `NODE_USE_ENV_PROXY`. Node 22 prints a warning for it. On later ones, corepack ignores the proxy without it. */
export function usesProxyVariables(nodeVersion: string): string {
  return Number.parseInt(nodeVersion, 10) >= 24 ? "1" : "0";
}
