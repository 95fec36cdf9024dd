// Finds the issues and pull requests of its own repository that a text refers to, in each form that GitHub links.

import { bareAddresses, readLinks } from "../text/prose.ts";
import { closingReferences } from "../text/sanitize.ts";

/** With `commentId`, the link leads to one comment there. */
export type Reference = { number: number; commentId?: number };

/** `names` are the repository's `owner/name`s, the current one first. `site` is GitHub's address. */
export type Home = { site: URL; names: [string, ...string[]] };

/** "#7", "GH-7", "acme#7" or "acme/app#7". */
const SHORT = /(?<![\w/&.-])(?:gh-|([\w.-]{1,100}(?:\/[\w.-]{1,100})?)?#)([1-9]\d{0,8})\b/gi;
const PATH = /^\/([^/]+\/[^/]+)\/(?:issues|pull)\/([1-9]\d{0,8})(?:\/|$)/;

export function referencesIn(markdown: string, { site, names }: Home): Reference[] {
  const { words, links } = readLinks(markdown);
  const own = names.map((name) => name.toLowerCase());
  const isOwn = (name: string) =>
    own.some((each) => each === name.toLowerCase() || each.startsWith(`${name.toLowerCase()}/`));

  const withoutAddresses = words.replace(/\bhttps?:\/\/\S+/g, " ");
  const short = [...withoutAddresses.matchAll(SHORT)]
    .filter(([, name]) => name === undefined || isOwn(name))
    .map(([, , number]) => ({ number: Number(number) }));

  // A relative link, such as "../issues/7", is read from a thread's own page.
  const page = new URL(`/${names[0]}/issues/0`, site);
  const byAddress = [...links, ...bareAddresses(words)].flatMap((address): Reference[] => {
    const url = URL.parse(address, page.href);
    const [, name = "", number] = PATH.exec(url?.pathname ?? "") ?? [];
    if (url?.host.replace(/^(www|redirect)\./, "") !== site.host || !isOwn(name)) return [];
    return [
      {
        number: Number(number),
        commentId: Number(/^#issuecomment-(\d{1,15})$/.exec(url.hash)?.[1]) || undefined,
      },
    ];
  });
  return [...short, ...byAddress];
}

/** The issues that a text would close as a pull request's description. */
export function issuesClosedBy(markdown: string, home: Home): number[] {
  return referencesIn(closingReferences(markdown).join(" "), home).map(({ number }) => number);
}
