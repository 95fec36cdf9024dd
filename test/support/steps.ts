import { traceSearch } from "./regexp-steps.ts";

// Measures work without a clock, so that a result is the same on every machine. It counts in the built-ins that every
// parser is made of, so it includes the libraries' work, and does not rely on the budget that it is meant to check.

const distanceTo = (index, from, length) => (index === -1 ? length : index) - from;

/** What a call costs, given its receiver, arguments and result. Native code handles 16 items in about one step. */
const COSTS = [
  [String.prototype, "charCodeAt", () => 1],
  [String.prototype, "indexOf", (text, [, from = 0], index) => distanceTo(index, from, text.length) / 16],
  [Array.prototype, "push", () => 1],
  [Array.prototype, "indexOf", (list, _, index) => distanceTo(index, 0, list.length) / 16],
  [Array.prototype, "unshift", (list) => list.length / 16],
  [Array.prototype, "concat", (_, __, joined) => joined.length / 16],
];

class OutOfSteps extends Error {}

/** Calls `work`, which must be synchronous. It is stopped after `limit` steps. */
export function withStepLimit(limit, work) {
  let steps = 0;
  let isTracing = false;
  const spend = (cost = 1) => {
    steps += cost;
    if (steps > limit) throw new OutOfSteps();
  };

  const counted = COSTS.map(([prototype, name, costOf]) => {
    const original = prototype[name];
    function replacement(...args) {
      const result = original.apply(this, args);
      if (!isTracing) spend(costOf(this, args, result));
      return result;
    }
    return { prototype, name, original, replacement };
  });

  // `test`, `match`, `replace` and `split` all go through `exec`. The trace comes first, since it can be stopped.
  const { exec } = RegExp.prototype;
  function tracedExec(text) {
    if (!isTracing) {
      isTracing = true;
      traceSearch(this, String(text), spend);
      isTracing = false;
    }
    return exec.call(this, text);
  }
  counted.push({ prototype: RegExp.prototype, name: "exec", original: exec, replacement: tracedExec });

  for (const { prototype, name, replacement } of counted) prototype[name] = replacement;
  try {
    return { result: work() };
  } catch (error) {
    if (error instanceof OutOfSteps) return { isOutOfSteps: true };
    throw error;
  } finally {
    for (const { prototype, name, original } of counted) prototype[name] = original;
  }
}
