import { beforeEach, describe, inject } from "vitest";
import { startRunner } from "./runner.ts";
import { needsSandbox, startStage } from "./stage.ts";

/** Declares tests for bubblewrap in the fast suite, and for containers in the slow one. They get ways to start that use it. */
export function onBothBackends(declare) {
  describe.each([inject("suite") === "slow" ? "container" : "bubblewrap"])("in %s,", (backend) => {
    const { sandbox, fault } = backend === "container" ? inject("containers") : { sandbox: { backend } };
    beforeEach((context) =>
      backend === "container" ? context.skip(Boolean(fault), fault) : needsSandbox(context),
    );
    const onBackend =
      (start) =>
      ({ config, limits, ...options } = {}) =>
        start({ ...options, config: { ...config, sandbox: { ...sandbox, limits } } });
    declare(onBackend(startStage), { startRunner: onBackend(startRunner), backend, image: sandbox?.image });
  });
}
