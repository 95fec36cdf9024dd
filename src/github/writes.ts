import type { RepoClient } from "./app.ts";

/** Something that we made on GitHub. */
export type Written = { id: number; url: string };

/** How to make one thing on GitHub, and how to find it again by its marker. */
export type Write = { create(): Promise<Written>; find(): Promise<Written | undefined> };

type Item = { id: number; html_url: string; body?: string | null; user: { login: string } | null };

/** Puts a marker first in a body. Text from a harness comes after it, and so can never pass for one. */
export function marked(marker: string, body: string): string {
  return `<!-- familiard:${marker} -->\n\n${body}`.trimEnd();
}

export function written({ id, html_url }: Pick<Item, "id" | "html_url">): Written {
  return { id, url: html_url };
}

/** Finds what our own bot wrote under `marker`. Anyone can type a marker, so other people's items do not count. */
export async function findMarked<T extends Item>(
  client: RepoClient,
  marker: string,
  pages: AsyncIterable<{ data: T[] }>,
): Promise<T | undefined> {
  const { login } = await client.bot();
  for await (const { data } of pages) {
    const found = data.find(
      ({ user, body }) => user?.login === login && body?.startsWith(marked(marker, "")),
    );
    if (found) return found;
  }
  return undefined;
}

export function isMarked(body: string): boolean {
  return body.startsWith("<!-- familiard:");
}

/** The most that GitHub takes: characters, and annotations in one call. */
export const LIMITS = { body: 65_536, title: 255, annotations: 50 };
