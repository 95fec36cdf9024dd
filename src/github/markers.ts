import type { Written } from "../store/writes.ts";
import type { RepoClient } from "./app.ts";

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
