/** Resolves with the first SIGINT or SIGTERM. A second signal ends the process at once. */
export function waitForStopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    const stop = (signal: NodeJS.Signals) => {
      // Stop listening only after this signal is handled. While execa has a child it listens too, and it ends the
      // process if it is the only listener.
      setImmediate(() => process.off("SIGINT", stop).off("SIGTERM", stop));
      resolve(signal);
    };
    process.on("SIGINT", stop).on("SIGTERM", stop);
  });
}
