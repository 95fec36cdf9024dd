/** Writes each item as soon as it can. Those that arrive during a write share the next, up to `most` of them. */
export function batching<T>(
  most: number,
  write: (items: T[]) => Promise<unknown>,
): (item: T) => Promise<unknown> {
  let waiting: T[] = [];
  let lastWrite: Promise<unknown> = Promise.resolve();

  const openBatch = () => {
    const batch: T[] = [];
    const send = () => {
      if (waiting === batch) waiting = [];
      return write(batch);
    };
    waiting = batch;
    lastWrite = lastWrite.then(send, send);
  };

  return (item) => {
    if (waiting.length === 0 || waiting.length === most) openBatch();
    waiting.push(item);
    return lastWrite;
  };
}
