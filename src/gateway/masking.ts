// A registry can echo the token that it was sent, in an error or on a page that prints an `.npmrc`.

/** A shorter one could turn up in a package by chance, and masking it would damage that. */
const MIN_SECRET_LENGTH = 8;

/** Overwrites each secret with as many asterisks, so that `Content-Length` stays right. */
export function mask(bytes: Buffer, secrets: string[]): Buffer {
  for (const secret of secrets.filter(({ length }) => length >= MIN_SECRET_LENGTH))
    for (let at = bytes.indexOf(secret); at !== -1; at = bytes.indexOf(secret, at + 1))
      bytes.fill("*", at, at + Buffer.byteLength(secret));
  return bytes;
}

/** The same for a stream. The end of each chunk is held back, since a secret may go on in the next. */
export async function* masked(chunks: AsyncIterable<Buffer>, secrets: string[]): AsyncGenerator<Buffer> {
  const longest = Math.max(0, ...secrets.map((secret) => Buffer.byteLength(secret)));
  let held: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const bytes = mask(Buffer.concat([held, chunk]), secrets);
    const safeLength = Math.max(bytes.length - longest, 0);
    held = bytes.subarray(safeLength);
    yield bytes.subarray(0, safeLength);
  }
  yield held;
}
