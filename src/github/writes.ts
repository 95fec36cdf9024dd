// Idempotent writes to GitHub. Each thing that familiard creates carries a hidden marker, by which a retry finds it
// instead of creating it twice.

import type { RepoClient } from "./app.ts";

/** Something that familiard created on GitHub. */
export type Written = { id: number; url: string };

/** How to create one thing on GitHub, and how to find it again by its marker. */
export type Write = { create(): Promise<Written>; find(): Promise<Written | undefined> };

type Item = { id: number; html_url: string; body?: string | null; user: { login: string } | null };

/** Puts a marker at the start of a body. A harness's text comes after it, and so cannot forge one. */
export function withMarker(marker: string, body: string): string {
  return `<!-- familiard:${marker} -->\n\n${body}`.trimEnd();
}

export function toWritten({ id, html_url }: Pick<Item, "id" | "html_url">): Written {
  return { id, url: html_url };
}

/** Finds the item that our bot wrote with `marker`. Anyone can type a marker, so other authors' items are ignored. */
export async function findMarked<T extends Item>(
  client: RepoClient,
  marker: string,
  pages: AsyncIterable<{ data: T[] }>,
): Promise<T | undefined> {
  const { login } = await client.bot();
  for await (const { data } of pages) {
    const found = data.find(
      ({ user, body }) => user?.login === login && body?.startsWith(withMarker(marker, "")),
    );
    if (found) return found;
  }
  return undefined;
}

export function markerOf(body: string): string | undefined {
  return /^<!-- familiard:(\S+) -->/.exec(body)?.[1];
}

export function isMarked(body: string): boolean {
  return body.startsWith("<!-- familiard:");
}

/** GitHub's limits: the characters in a body and a title, and the annotations in one request. */
export const LIMITS = { body: 65_536, title: 255, annotations: 50 };
