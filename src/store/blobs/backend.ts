/** A place for blobs. A key is `RUN/NAME`, in letters, digits and dashes, and is written once. */
export type BlobBackend = {
  /** Returns only once the blob would outlast a crash. */
  put(key: string, content: Blob): Promise<void>;
  /** Gives nothing if there is no such blob. */
  read(key: string): AsyncIterable<Uint8Array>;
  /** Also removes what a failed `put` left. It is no error if there is nothing. */
  remove(key: string): Promise<void>;
};
