// The questions of `familiard init`. Each is answered by a flag, by the user, or by its default.

import { randomBytes } from "node:crypto";
import which from "which";
import { parseConfig } from "../config/config.ts";
import { secretPathsOf } from "../config/environment.ts";
import { DRIVER_NAMES, type DriverName, PROTOCOL_DRIVERS } from "../config/schema.ts";
import { installedTools } from "../environment/tools.ts";
import { DRIVERS } from "../harness/drivers.ts";
import { messageOf } from "../host/errors.ts";
import { isSecureUrl } from "../host/sockets.ts";

export type Flags = Partial<
  Record<
    "publicUrl" | "webhookProxyUrl" | "org" | "githubUrl" | "name" | "familiar" | "harness" | "model",
    string
  >
> & {
  public?: boolean;
  packages?: boolean;
  port?: number;
};

/** Asks the user a question. It is `undefined` when `init` is not interactive. */
export type Prompt = ((question: string) => Promise<string>) | undefined;

export type Answers = Awaited<ReturnType<typeof collectAnswers>>;

export const LOCAL_URL = "http://localhost:3000";
const HARNESSES = DRIVER_NAMES.filter((name) => !PROTOCOL_DRIVERS.includes(name));

export function defaultModelOf(harness: DriverName): string {
  return DRIVERS[harness].apis?.includes("anthropic") ? "anthropic/claude-sonnet-4-6" : "openai/gpt-6-sol";
}

export async function collectAnswers(flags: Flags, prompt: Prompt) {
  /** An invalid answer is asked for again. An invalid flag is an error. */
  const ask = async <T>(
    flag: string | undefined,
    question: string,
    defaultAnswer: string,
    parse: (answer: string) => T,
  ): Promise<T> => {
    if (flag !== undefined || !prompt) return parse(flag ?? defaultAnswer);
    for (;;) {
      const answer = (await prompt(`${question}${defaultAnswer && ` [${defaultAnswer}]`}: `)).trim();
      try {
        return parse(answer || defaultAnswer);
      } catch (error) {
        console.log(messageOf(error));
      }
    }
  };

  const site = await ask(flags.githubUrl, "Your GitHub", "https://github.com", (text) =>
    parseUrl(text, "--github-url"),
  );
  const org = await ask(
    flags.org,
    "Organisation whose repositories it is for, or nothing if they are your own account's",
    "",
    (text) => requireMatch(text, /^[\w-]*$/, "--org is an organisation's name, as in its address."),
  );
  if (!flags.public) console.log(privateAppNotice(org));
  const publicUrl = await ask(
    flags.publicUrl ?? (flags.webhookProxyUrl && ""),
    "This server's public URL, or nothing on a laptop",
    "",
    (text) => (text ? parseOrigin(text) : undefined),
  );
  const proxyUrl = await ask(
    flags.webhookProxyUrl ?? (publicUrl && ""),
    "A webhook relay, such as a new channel from https://smee.io",
    "",
    (text) => {
      if (!text && !publicUrl)
        throw new Error(
          "GitHub needs somewhere to deliver to: give --public-url, or --webhook-proxy-url on a laptop.",
        );
      return text ? parseUrl(text, "--webhook-proxy-url").href : undefined;
    },
  );
  const name = await ask(
    flags.name,
    "The App's name",
    `familiard-${randomBytes(3).toString("hex")}`,
    (text) => requireMatch(text, /^.{1,34}$/, "--name has at most 34 characters."),
  );
  const familiar = await ask(flags.familiar, "What your familiar answers to after an @", "cody", (text) =>
    requireMatch(
      text.replace(/^@/, ""),
      /^[a-z\d][\w-]{0,38}$/i,
      "--familiar has up to 39 letters, digits, - and _.",
    ),
  );

  const installed = HARNESSES.filter((each) => which.sync(DRIVERS[each].program, { nothrow: true }));
  const harness = await ask(
    flags.harness,
    `Its harness (installed: ${installed.join(", ") || "none"})`,
    installed[0] ?? "codex",
    (text) => {
      const known = HARNESSES.find((each) => each === text);
      if (!known) throw new Error(`--harness is one of ${HARNESSES.join(", ")}.`);
      return known;
    },
  );
  const model = await ask(flags.model, "Its model", defaultModelOf(harness), (text) => {
    requireMatch(
      text,
      /^(anthropic|openai)\/./,
      "--model starts with anthropic/ or openai/. For another provider, take the default, then add it under providers: in familiard.yml.",
    );
    const [parsed] = parseConfig(
      JSON.stringify({ familiars: [{ id: familiar, harness, model: text }] }),
      "--model",
    ).familiars;
    const { apis = [] } = DRIVERS[harness];
    if (!parsed?.model || !apis.includes(parsed.model.provider.api))
      throw new Error(`${harness} speaks only the ${apis.join()} API.`);
    return parsed.model;
  });

  const packages = await ask(
    flags.packages ? "yes" : undefined,
    "May a harness add dependencies? It could then read from the hosts that setup reached, and a request's path can carry data out",
    "no",
    (text) => /^y/i.test(requireMatch(text, /^(y|yes|n|no)$/i, "Answer yes or no.")),
  );

  const hasApiHost = /(^github|\.ghe)\.com$/.test(site.hostname);
  const apiUrl = hasApiHost ? `https://api.${site.host}` : `${site.origin}/api/v3`;
  return {
    apiUrl,
    org,
    name,
    publicUrl: publicUrl ?? LOCAL_URL,
    proxyUrl,
    familiar,
    harness,
    model,
    installed,
    tools: await installedTools(secretPathsOf({})),
    packages,
    isPublic: flags.public ?? false,
    port: flags.port,
  };
}

function privateAppNotice(org: string): string {
  return org
    ? `The App will be private: only ${org} can install it, and only its members can sign in to the dashboard. --public lifts that.`
    : "The App will be private to your own account: no organisation can install it, and nobody else can sign in to the dashboard. If that is not what you want, stop now, and use --org or --public.";
}

function parseUrl(text: string, flag: string): URL {
  const url = URL.parse(text.includes("://") ? text : `https://${text}`);
  if (!url || !isSecureUrl(url)) throw new Error(`${flag} is an https address, such as https://example.com.`);
  return url;
}

function parseOrigin(text: string): string {
  const { origin, pathname } = parseUrl(text, "--public-url");
  if (pathname !== "/")
    throw new Error("--public-url can have no path. Give familiard a host name of its own.");
  return origin;
}

function requireMatch(text: string, pattern: RegExp, errorMessage: string): string {
  if (!pattern.test(text)) throw new Error(errorMessage);
  return text;
}
