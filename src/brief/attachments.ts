// Finds the images and files that people attached to their texts, and where on GitHub's own hosts each can be fetched.

import { bareAddresses, readLinks } from "../text/prose.ts";

/** `address` is as the text has it. Without `source`, it is on another host, and is not fetched. */
export type Attachment = { address: string; source?: string };

const MAY_HAVE_ANY = /!\[|<img|attachments\/|\/assets\/|\/storage\/|user-images\./i;
const UUID = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/;
const MAX_IN_ONE_TEXT = 100;

const ATTACHMENT_PATH =
  /^\/(user-attachments\/(assets|files)|[^/]+\/[^/]+\/(assets|files)\/\d+|storage\/user)\//;
/** Where github.com stores attachments. Other hosts under githubusercontent.com serve whatever anyone commits or links. */
const STORAGE_HOST =
  /^((private-|secured-)?user-images\.githubusercontent\.com|github-production-user-asset-6210df\.s3\.amazonaws\.com)$/;

/** Whether an address is one at which the GitHub of `site` serves attachments. */
export function isAttachment(address: string, site: URL): boolean {
  const url = URL.parse(address);
  if (url?.protocol !== site.protocol || url.username || url.password) return false;
  if (url.host === site.host) return ATTACHMENT_PATH.test(url.pathname);
  return site.host === "github.com" ? STORAGE_HOST.test(url.host) : url.host === `media.${site.host}`;
}

/**
 * The attachments that `markdown` shows. A private repository's can be fetched only from the signed addresses in its `html`.
 * That must be of the same post, or one author could choose the image for another's text.
 */
export function attachmentsIn(markdown: string, html: string, site: URL): Attachment[] {
  if (!MAY_HAVE_ANY.test(markdown)) return [];
  const { words, links, images } = readLinks(markdown);
  const linked = [...links, ...bareAddresses(words)].filter((address) => isAttachment(address, site));
  const signed = Array.from(html.matchAll(/\ssrc="([^"]+)"/g), ([, src = ""]) =>
    src.replaceAll("&amp;", "&"),
  ).filter((address) => isAttachment(address, site));

  return [...new Set([...images, ...linked])].slice(0, MAX_IN_ONE_TEXT).map((address) => {
    if (!isAttachment(address, site)) return { address };
    const id = UUID.exec(new URL(address).pathname)?.[0];
    return { address, source: signed.find((each) => id && new URL(each).pathname.includes(id)) ?? address };
  });
}
