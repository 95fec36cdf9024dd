import { randomBytes } from "node:crypto";
import which from "which";
import { parseConfig } from "../config/config.ts";
import { DRIVER_NAMES, type DriverName } from "../config/schema.ts";
import { DRIVERS } from "../harness/drivers.ts";
import { messageOf } from "../host/errors.ts";
import { isPrivateTransport } from "../host/sockets.ts";

export type Flags = Partial<
  Record<
    "publicUrl" | "webhookProxyUrl" | "org" | "githubUrl" | "name" | "familiar" | "harness" | "model",
    string
  >
> & {
  public?: boolean;
  port?: number;
};

/** Asks a person. Without one, there are only the flags and the defaults. */
export type Prompt = ((question: string) => Promise<string>) | undefined;

export type Answers = Awaited<ReturnType<typeof findAnswers>>;

export const LOCAL_URL = "http://localhost:3000";
const HARNESSES = DRIVER_NAMES.filter((name) => name !== "contract");

export function defaultModelOf(harness: DriverName): string {
  return DRIVERS[harness].apis?.includes("anthropic") ? "anthropic/claude-sonnet-4-6" : "openai/gpt-5";
}

export async function findAnswers(flags: Flags, prompt: Prompt) {
  /** A wrong answer is asked for again. A wrong flag is an error. */
  const ask = async <T>(
    flag: string | undefined,
    question: string,
    byDefault: string,
    read: (answer: string) => T,
  ): Promise<T> => {
    if (flag !== undefined || !prompt) return read(flag ?? byDefault);
    for (;;) {
      const answer = (await prompt(`${question}${byDefault && ` [${byDefault}]`}: `)).trim();
      try {
        return read(answer || byDefault);
      } catch (error) {
        console.log(messageOf(error));
      }
    }
  };

  const site = await ask(flags.githubUrl, "Your GitHub", "https://github.com", (text) =>
    urlOf(text, "--github-url"),
  );
  const org = await ask(
    flags.org,
    "Organisation that owns the App, or nothing for your own account",
    "",
    (text) => matching(text, /^[\w-]*$/, "--org is an organisation's name, as in its address."),
  );
  const publicUrl = await ask(
    flags.publicUrl ?? (flags.webhookProxyUrl && ""),
    "This server's public URL, or nothing on a laptop",
    "",
    (text) => (text ? originOf(text) : undefined),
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
      return text ? urlOf(text, "--webhook-proxy-url").href : undefined;
    },
  );
  const name = await ask(
    flags.name,
    "The App's name",
    `familiard-${randomBytes(3).toString("hex")}`,
    (text) => matching(text, /^.{1,34}$/, "--name has at most 34 characters."),
  );
  const familiar = await ask(flags.familiar, "What your familiar answers to after an @", "cody", (text) =>
    matching(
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
    matching(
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
    isPublic: flags.public ?? false,
    port: flags.port,
  };
}

function urlOf(text: string, flag: string): URL {
  const url = URL.parse(text.includes("://") ? text : `https://${text}`);
  if (!url || !isPrivateTransport(url))
    throw new Error(`${flag} is an https address, such as https://example.com.`);
  return url;
}

function originOf(text: string): string {
  const { origin, pathname } = urlOf(text, "--public-url");
  if (pathname !== "/")
    throw new Error("--public-url can have no path. Give familiard a host name of its own.");
  return origin;
}

function matching(text: string, pattern: RegExp, complaint: string): string {
  if (!pattern.test(text)) throw new Error(complaint);
  return text;
}
