import { beforeEach, describe, inject } from "vitest";
import { needsSandbox, startStage } from "./stage.ts";

/** Declares tests for bubblewrap in the fast suite, and for containers in the slow one. They get a `startStage` that uses it. */
export function onBothBackends(declare) {
  describe.each([inject("suite") === "slow" ? "container" : "bubblewrap"])("in %s,", (backend) => {
    const { sandbox, fault } = backend === "container" ? inject("containers") : { sandbox: { backend } };
    beforeEach((context) =>
      backend === "container" ? context.skip(Boolean(fault), fault) : needsSandbox(context),
    );
    const start = ({ config, limits, ...options } = {}) =>
      startStage({ ...options, config: { ...config, sandbox: { ...sandbox, limits } } });
    declare(start, { backend, image: sandbox?.image });
  });
}
