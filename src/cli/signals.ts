/** Waits for SIGINT or SIGTERM, and names it. A second one ends the process at once. */
export function untilStopped(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    const stop = (signal: NodeJS.Signals) => {
      // Not yet: execa listens too while it has a child, and ends the process if nobody else does.
      setImmediate(() => process.off("SIGINT", stop).off("SIGTERM", stop));
      resolve(signal);
    };
    process.on("SIGINT", stop).on("SIGTERM", stop);
  });
}
