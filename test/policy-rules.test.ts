import fc from "fast-check";
import { expect, test } from "vitest";
import { isAllowedBy, parseHostPattern } from "../src/config/host-patterns.ts";
import { LOCKABLE, millisecondsOf } from "../src/config/policy.ts";
import { mergeLayers } from "../src/policy/merge.ts";

fc.configureGlobal({ seed: 20_261_226, numRuns: 1000 });

const some = (fields) => fc.record(fields, { requiredKeys: [] });
const block = some({
  enabled: fc.boolean(),
  allow: fc.constantFrom("write", "triage", "anyone"),
  limits: some({
    timeout: fc.constantFrom("90s", "30m", "2h"),
    tokens: fc.constantFrom(10, 1e9),
    cost_per_run: fc.constantFrom(1, 5, null),
  }),
  network: some({ run: fc.subarray(["*", "*.a.test", "b.a.test", "c.test:8080"]) }),
  protected_paths: fc.subarray(["a", "b"]),
  hold_untrusted: fc.boolean(),
  memory: some({
    enabled: fc.boolean(),
    approval_required: fc.boolean(),
    retention_days: fc.constantFrom(1, 365, 1000, null),
    denied: fc.subarray(["repo/a/b/c", "repo/a/", "tenant/1/x"]),
    read_scopes: fc.subarray(["repo", "tenant_shared", "familiar_global"]),
    write_scopes: fc.subarray(["repo", "tenant_shared"]),
  }),
});
const layers = (level) =>
  fc.array(block, { maxLength: 2 }).map((all) => all.map((each) => ({ level, name: level, block: each })));

const within = (a, b) => a.every((item) => b.includes(item));
const rank = ["write", "triage", "anyone"];

/** Whether the first value gives a run no more than the second. */
const IS_NO_LOOSER = {
  enabled: (a, b) => a <= b,
  allow: (a, b) => rank.indexOf(a) <= rank.indexOf(b),
  "limits.timeout": (a, b) => millisecondsOf(a) <= millisecondsOf(b),
  "limits.tokens": (a, b) => a <= b,
  "limits.cost_per_run": (a, b) => (a ?? Infinity) <= (b ?? Infinity),
  "network.run": (a, b) => a.every((host) => isAllowedBy(parseHostPattern(host), b)),
  protected_paths: (a, b) => within(b, a),
  hold_untrusted: (a, b) => a >= b,
  "memory.enabled": (a, b) => a <= b,
  "memory.approval_required": (a, b) => a >= b,
  "memory.retention_days": (a, b) => (a ?? Infinity) <= (b ?? Infinity),
  "memory.denied": (a, b) => within(b, a),
  "memory.read_scopes": within,
  "memory.write_scopes": within,
};

const loosened = (after, before) =>
  Object.keys(IS_NO_LOOSER).filter((key) => !IS_NO_LOOSER[key](after[key], before[key]));

test("a later layer never loosens what it may only tighten", () => {
  const inputs = [
    layers("operator"),
    layers("installation"),
    layers("repository"),
    fc.subarray(LOCKABLE, { maxLength: 3 }),
  ];
  fc.assert(
    fc.property(...inputs, (operator, installation, repository, locked) => {
      const upTo = (...levels) => mergeLayers(levels.flat(), locked).policy;
      const [first, second, third] = [
        upTo(operator),
        upTo(operator, installation),
        upTo(operator, installation, repository),
      ];

      const isTheInstallations = (key) =>
        /^(allow|hold_untrusted|memory\.(?!denied))/.test(key) &&
        !locked.includes(key) &&
        !locked.includes(key.split(".")[0]);
      expect(loosened(second, first).filter((key) => !isTheInstallations(key))).toEqual([]);
      expect(loosened(third, second)).toEqual([]);
      if (!first["memory.read_scopes"].includes("familiar_global"))
        expect(third["memory.read_scopes"]).not.toContain("familiar_global");
    }),
  );
});

test("a repository can tighten every key", () => {
  fc.assert(
    fc.property(layers("operator"), block, (operator, wanted) => {
      const merged = mergeLayers([...operator, { level: "repository", name: "", block: wanted }], []).policy;
      const asked = mergeLayers([...operator, { level: "operator", name: "", block: wanted }], []).policy;
      expect(loosened(merged, asked)).toEqual([]);
    }),
  );
});
