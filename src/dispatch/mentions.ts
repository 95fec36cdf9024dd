import { type Familiar, handlesOf } from "../config/config.ts";
import { prose } from "../text/markdown.ts";
import { type MemoryCommand, readMemoryCommand } from "./memory-grammar.ts";

/** A person or a team. Not part of an address, a path or a longer name. */
const MENTION = /(?<![\w/])@([a-z\d][\w-]*(?:\/[\w-]+)?)(?![\w-]|[./]\w)/gi;

/** What can come before an order. "Why did @cody fix it?" is none. */
const OPENING = /(^|[\n.!?:;,)–—-]|\b(hey|hi|please|ok|so|and|now|then|you|literal)|@[\w-]+) *$/i;

const FIX = /^[\s,:]*(?:please[\s,]+)?fix(?![\w-])/i;

const BARE_COMMANDS: Command[] = [{ verb: "cancel" }, { verb: "memory" }];

const PLEASANTRIES = new Set(
  "lgtm looks good great nice fine perfect to me thanks thank you thx ty ship it ok okay approved cool work job 1".split(
    " ",
  ),
);

/** What a text says to one familiar. */
export type Address = { familiar: Familiar; command?: Command; asksForFix: boolean; hasDetails: boolean };

export type Command = { verb: "cancel" } | MemoryCommand;

/** Reads the Markdown of a comment, an issue or a review. */
export function readMentions(text: string, familiars: Familiar[]) {
  const spoken = prose(text);
  const mentions = [...spoken.matchAll(MENTION)].map((match) => ({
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

  const withArguments = mentions.some(({ familiar }) => familiar) ? readMemoryCommand(text) : undefined;

  const addresses = familiars.flatMap((familiar): Address[] => {
    const own = mentions.filter((mention) => mention.familiar === familiar);
    if (own.length === 0) return [];
    const asksForFix = own.some(({ before, after }) => OPENING.test(before) && FIX.test(after));
    const isCommanded = withArguments && familiarCalled(withArguments.handle, familiars) === familiar;
    const command = isCommanded ? withArguments.command : BARE_COMMANDS.find(({ verb }) => verb === whole);
    return [{ familiar, command, asksForFix, hasDetails: !/^fix( this| it)?( issue)?$/.test(whole) }];
  });

  return {
    addresses,
    mentionsAnyone: mentions.length > 0,
    /** Nothing but "LGTM", thanks or an emoji. */
    isPleasantry: words.every((word) => PLEASANTRIES.has(word)),
  };
}

export function familiarCalled(handle: string, familiars: Familiar[]): Familiar | undefined {
  return familiars.find((familiar) => handlesOf(familiar).includes(handle.toLowerCase()));
}
