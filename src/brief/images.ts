// Fetches the images of a run's context, on the host. No token is sent, and the host never decodes one.

import { proxiedFetch } from "../host/outbound.ts";
import type { Source } from "../run/inputs.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import { type Attachment, isAttachment } from "./attachments.ts";

const MAX_IMAGES = 10;
/** GitHub's own limit for an image. */
const MAX_MB = 10;
const MAX_REDIRECTS = 3;
const TIMEOUT_MS = 20_000;
const MAX_NAMED = 10;
/** The kinds that models can read. */
const EXTENSIONS = ["png", "jpg", "gif", "webp"];

/** An attachment, and the text that has it. With `isPartOfRequest`, people are told if it is missing. */
export type Attached = Attachment & { from: Source; isPartOfRequest: boolean };

type Download = { bytes: Buffer; extension: string } | { problem: string };

/** `files` are for `/session`, `section` is for `context.md`, and `notes` are for the thread. */
export async function fetchImages(attached: Attached[], site: URL, signal: AbortSignal) {
  const tried = attached.filter(({ source }) => source).slice(0, MAX_IMAGES);
  const downloads = await Promise.all(
    attached.map((each): Download | Promise<Download> => {
      if (!each.source) return { problem: "it is not on GitHub's own hosts" };
      if (!tried.includes(each)) return { problem: `a run gets at most ${MAX_IMAGES} images` };
      return download(each.source, site, signal).catch(() => ({ problem: "it could not be downloaded" }));
    }),
  );
  signal.throwIfAborted();

  const files: Record<string, Buffer> = {};
  const [given, missing, notes]: [string[], string[], string[]] = [[], [], []];
  for (const [index, { address, from, isPartOfRequest }] of attached.entries()) {
    const result = downloads[index];
    const shown = inlineCode(cut(address.replace(/\?.*/, ""), 200));
    const origin = `${shown}, in a text by ${from.author} (${from.trust})`;
    if (result && "bytes" in result) {
      const name = `images/${given.length + 1}.${result.extension}`;
      files[name] = result.bytes;
      given.push(`- ${name}, next to this file, is ${origin}.`);
    } else {
      missing.push(`- ${origin} is not here: ${result?.problem}.`);
      if (isPartOfRequest) notes.push(`The harness did not get ${shown}: ${result?.problem}.`);
    }
  }
  const lines = [...given, ...missing.slice(0, MAX_NAMED)];
  const section = lines.length > 0 ? `\n## Attachments\n\n${lines.join("\n")}\n` : "";
  return { files, section, notes: notes.slice(0, MAX_NAMED) };
}

async function download(source: string, site: URL, outer: AbortSignal): Promise<Download> {
  const signal = AbortSignal.any([outer, AbortSignal.timeout(TIMEOUT_MS)]);
  let address = source;
  for (let redirects = 0; redirects <= MAX_REDIRECTS && isAttachment(address, site); redirects += 1) {
    const response = await proxiedFetch(address, { redirect: "manual", signal });
    if (response.ok) return readImage(response);
    await response.body?.cancel();
    const next = response.headers.get("location");
    if (!next) return { problem: `GitHub answered ${response.status}` };
    address = new URL(next, address).href;
  }
  return { problem: "GitHub does not serve it as an attachment" };
}

async function readImage({ body }: Response): Promise<Download> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > MAX_MB * 1024 * 1024) return { problem: `it is larger than ${MAX_MB} MB` };
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  const { fileTypeFromBuffer } = await import("file-type");
  // Only the start, so that no archive is looked into.
  const extension = (await fileTypeFromBuffer(bytes.subarray(0, 4100)))?.ext ?? "";
  return EXTENSIONS.includes(extension)
    ? { bytes, extension }
    : { problem: "it is not a PNG, JPEG, GIF or WebP image" };
}
