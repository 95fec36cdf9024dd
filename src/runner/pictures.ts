import { PICTURE_LIMITS, type readPictures } from "../evidence/pictures.ts";
import type { Picture } from "../run/evidence.ts";
import { count } from "../text/plain.ts";
import type { Host } from "./host.ts";

type Found = Awaited<ReturnType<typeof readPictures>>;

/** Stores what some sandboxes have left. `before` has the pictures that the tests made on the base. */
export async function storePictures(
  host: Host,
  by: Picture["by"],
  found: Found[],
  before?: Found["pictures"],
) {
  const all = [...new Map(found.flatMap(({ pictures }) => [...pictures]))];
  const pictures: Picture[] = [];
  for (const [name, bytes] of all.slice(0, PICTURE_LIMITS.count)) {
    const earlier = before?.get(name);
    pictures.push({
      name,
      by,
      blob: await host.storePicture(name, bytes),
      before: earlier && (await host.storePicture(`before/${name}`, earlier)),
    });
  }

  const leftOut = found.reduce((sum, each) => sum + each.leftOut, all.length - pictures.length);
  const note = `Left out: ${count(leftOut, "picture")}. At most ${PICTURE_LIMITS.count} are kept, as PNG, JPEG, GIF or WebP of up to ${PICTURE_LIMITS.megabytes} MB.`;
  return { pictures, notes: leftOut > 0 ? [note] : [] };
}
