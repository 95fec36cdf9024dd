import { type Familiar, handlesOf } from "../config/config.ts";
import { type MemoryCommand, readMemoryCommand } from "../memory/command-syntax.ts";
import { afterQuotes, prose } from "../text/prose.ts";
import { saysStop } from "./stop.ts";

/** A person or a team. Not part of an address, a path or a longer name. */
const MENTION = /(?<![\w/])@([a-z\d][\w-]*(?:\/[\w-]+)?)(?![\w-]|[./]\w)/gi;

/** What can come before a mention that asks for something, unlike "Why did @cody fix it?". `prose` turns code and links into "literal". */
const OPENING = /(^|[\n.!?:;,)–—-]|\b(hey|hi|please|ok|so|and|now|then|you|literal)|@[\w-]+) *$/i;

const FIX = /^[\s,:]*(?:please[\s,]+)?fix(?![\w-])/i;

const REVIEW = /^[\s,:]*(?:please[\s,]+)?(?:re-?)?review(?![\w-])/i;

const PLAN = /^[\s,:]*(?:please[\s,]+)?plan(?![\w-]|[./]\w)/i;

const GO = /^(ok |okay |yes |lgtm )?go( ahead| for it)?$/;

/** With more words than these, it is a question for the model. */
const VERIFY = /^(re )?verify( (this|it|the)( pr| pull request| change)?)?( again)?$/;

const RUN_VERBS = ["cancel", "retry", "release", "status", "help"] as const;
const RUN_COMMAND = /^(\w+)(?: (?:run )?([\da-f]{6,16}|literal))?$/;

const THANKS = new Set("lgtm good great nice perfect thanks thank thx ty".split(" "));
const PLEASANTRIES = new Set([
  ...THANKS,
  ..."looks fine to me you ship it ok okay approved cool work job".split(" "),
]);

/** What a text says to one familiar. */
export type Address = {
  familiar: Familiar;
  command?: Command;
  asksForFix: boolean;
  asksForReview: boolean;
  asksForPlan: boolean;
  asksToStop: boolean;
  hasDetails: boolean;
  /** It only thanks or praises the familiar. */
  isThanks: boolean;
};

/** `run` is the start of a run's id. */
export type RunCommand = { verb: (typeof RUN_VERBS)[number]; run?: string };

export type Command = RunCommand | MemoryCommand | { verb: "go" } | { verb: "verify" };

/** A quick look at the Markdown's source, with no parsing. It also finds mentions in quotes and code. */
export function mayMention(markdown: string, familiars: Familiar[]): boolean {
  // Underscores may be emphasis, and backslashes escapes.
  const simplify = (text: string) => text.toLowerCase().replace(/[_\\]/g, "");
  const handles = familiars.flatMap(handlesOf).map((handle) => `@${simplify(handle)}`);
  const words: string[] = simplify(markdown.replaceAll("_@", " @")).match(/(?<![a-z\d])@[a-z\d-]+/g) ?? [];
  return words.some((word) => handles.includes(word));
}

/** Reads the Markdown of a comment, an issue or a review. */
export function readMentions(text: string, familiars: Familiar[]) {
  const spoken = prose(text);
  const mentions = [...spoken.matchAll(MENTION)].map((match) => ({
    handle: (match[1] ?? "").toLowerCase(),
    familiar: familiarCalled(match[1] ?? "", familiars),
    before: spoken.slice(Math.max(match.index - 50, 0), match.index),
    after: spoken.slice(match.index + match[0].length),
  }));
  const unaddressed = spoken.replace(MENTION, (mention, handle) =>
    familiarCalled(handle, familiars) ? "" : mention,
  );
  const words = (unaddressed.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).filter(
    (word) => word !== "please",
  );
  const whole = words.join(" ");
  // A bare "1" may choose an option.
  const isPleasantry = words.every(
    (word) => PLEASANTRIES.has(word) || (word === "1" && spoken.includes("+1")),
  );

  const withArguments = mentions.some(({ familiar }) => familiar) ? readMemoryCommand(text) : undefined;

  const spokenTo = new Set(
    mentions.flatMap(({ familiar, before }) => (familiar && OPENING.test(before) ? familiar : [])),
  );
  const addresses = familiars.flatMap((familiar): Address[] => {
    const own = mentions.filter((mention) => mention.familiar === familiar);
    // In "@dex fix what @cody broke", Cody is only spoken of.
    if (own.length === 0 || (spokenTo.size > 0 && !spokenTo.has(familiar))) return [];
    const asks = (order: RegExp) =>
      own.some(({ before, after }) => OPENING.test(before) && order.test(after));
    const isCommanded = withArguments && familiarCalled(withArguments.handle, familiars) === familiar;
    const command = isCommanded ? withArguments.command : bareCommand(whole, text);
    return [
      {
        familiar,
        command,
        asksForFix: asks(FIX),
        asksForReview: asks(REVIEW),
        asksForPlan: asks(PLAN),
        asksToStop: saysStop(unaddressed),
        hasDetails: !/^fix( this| it)?( issue)?$/.test(whole),
        isThanks: isPleasantry && words.some((word) => THANKS.has(word)) && !spoken.includes("?"),
      },
    ];
  });

  return {
    addresses,
    mentionsFamiliar: mentions.some(({ familiar }) => familiar),
    /** Each other word after an "@", in lower case. It may be a person, or something like `@Override`. */
    otherHandles: [...new Set(mentions.flatMap(({ familiar, handle }) => (familiar ? [] : handle)))],
    /** Nothing but "LGTM", thanks or an emoji. */
    isPleasantry,
  };
}

/** Whether a text is meant for a familiar, or for one of `people`. */
export function namesAnyone(
  { mentionsFamiliar, otherHandles }: ReturnType<typeof readMentions>,
  people: Set<string>,
): boolean {
  return mentionsFamiliar || otherHandles.some((handle) => people.has(handle));
}

/** A command that is the whole request. A run's id may be written as code, which `words` does not have. */
function bareCommand(words: string, text: string): Command | undefined {
  if (words === "memory") return { verb: "memory" };
  if (/^cancel (this|that|it)$/.test(words)) return { verb: "cancel" };
  if (GO.test(words)) return { verb: "go" };
  if (VERIFY.test(words)) return { verb: "verify" };
  const [, word, argument] = RUN_COMMAND.exec(words) ?? [];
  const run = argument === "literal" ? /`([\da-f]{6,16})`/.exec(afterQuotes(text))?.[1] : argument;
  const verb = argument && !run ? undefined : runVerbCalled(word);
  return verb && { verb, ...(run && { run }) };
}

export function runVerbCalled(word: string | undefined): RunCommand["verb"] | undefined {
  return RUN_VERBS.find((verb) => verb === word);
}

export function isRunCommand(command: Command): command is RunCommand {
  return runVerbCalled(command.verb) !== undefined;
}

function familiarCalled(handle: string, familiars: Familiar[]): Familiar | undefined {
  return familiars.find((familiar) => handlesOf(familiar).includes(handle.toLowerCase()));
}
