import { isDeepStrictEqual } from "node:util";
import { commonHosts } from "../config/host-patterns.ts";
import type { Scope } from "../config/memory-keys.ts";
import {
  ALLOW_LEVELS,
  DEFAULT_POLICY,
  millisecondsOf,
  type Policy,
  type PolicyBlock,
} from "../config/policy.ts";

const LEVELS = ["operator", "installation", "repository"] as const;
export type Level = (typeof LEVELS)[number];

/** One block of one file. Within a level, the more specific comes later. */
export type Layer = { level: Level; name: string; block: PolicyBlock; onlyTightens?: boolean };

type Rule<T> = {
  read(block: PolicyBlock): T | undefined;
  /** A value at least as strict as both. */
  tighten(a: T, b: T): T;
  /** The last level that may loosen it, unless the operator has locked it. With `nobody`, values add up. */
  loosenedBy: Level | "nobody";
  /** Takes out of a loosened value what only the operator can grant. */
  reserve?(wanted: T, operators: T): T;
};

const both = (a: boolean, b: boolean) => a && b;
const either = (a: boolean, b: boolean) => a || b;
const common = <T>(a: T[], b: T[]) => b.filter((item) => a.includes(item));
const lowest =
  <T>(rank: (value: T) => number) =>
  (a: T, b: T) =>
    rank(b) <= rank(a) ? b : a;

const union = (a: string[], b: string[]) => [...new Set([...a, ...b])];
const least = <T extends number | null>(a: T, b: T) =>
  lowest<T>((value) => value ?? Number.POSITIVE_INFINITY)(a, b);
/** For a key that has no stricter and looser: once it is locked, it stays as it is. */
const earlier = <T>(a: T) => a;

const loosenedBy =
  (level: Level | "nobody") =>
  <T>(read: Rule<T>["read"], tighten: Rule<T>["tighten"]): Rule<T> => ({ read, tighten, loosenedBy: level });
const [operators, installations, anyones] = [
  loosenedBy("operator"),
  loosenedBy("installation"),
  loosenedBy("repository"),
];
const addsUp = loosenedBy("nobody");

/** Each policy key has one rule. */
const RULES: { [Key in keyof Policy]: Rule<Policy[Key]> } = {
  enabled: operators((block) => block.enabled, both),
  allow: installations(
    (block) => block.allow,
    lowest((allow) => ALLOW_LEVELS.indexOf(allow)),
  ),
  "limits.timeout": operators((block) => block.limits?.timeout, lowest(millisecondsOf)),
  "limits.requests": operators((block) => block.limits?.requests, least),
  "limits.tokens": operators((block) => block.limits?.tokens, least),
  "limits.cost_per_run": operators((block) => block.limits?.cost_per_run, least),
  "limits.cost_per_month": operators((block) => block.limits?.cost_per_month, least),
  "limits.concurrent_runs": operators((block) => block.limits?.concurrent_runs, least),
  "limits.runs_per_day": operators((block) => block.limits?.runs_per_day, least),
  "network.setup": operators((block) => block.network?.setup, commonHosts),
  "network.run": operators((block) => block.network?.run, commonHosts),
  protected_paths: addsUp((block) => block.protected_paths, union),
  hold_untrusted: installations((block) => block.hold_untrusted, either),
  "memory.enabled": installations((block) => block.memory?.enabled, both),
  "memory.approval_required": installations((block) => block.memory?.approval_required, either),
  "memory.retention_days": installations((block) => block.memory?.retention_days, least),
  "memory.denied": addsUp((block) => block.memory?.denied, union),
  "memory.read_scopes": {
    ...installations((block) => block.memory?.read_scopes, common),
    reserve: (wanted, granted) =>
      wanted.filter((scope) => scope !== "familiar_global" || granted.includes(scope)),
  },
  "memory.write_scopes": installations<Scope[]>((block) => block.memory?.write_scopes, common),
  environment: anyones((block) => block.environment, earlier),
  setup: anyones((block) => block.setup, earlier),
  verify: anyones((block) => block.verify, earlier),
  instructions: anyones((block) => block.instructions, earlier),
  "review.auto": anyones((block) => block.review?.auto, both),
  "review.wait": anyones((block) => block.review?.wait, earlier),
  "review.min_severity": anyones((block) => block.review?.min_severity, earlier),
  fix_checks: anyones((block) => block.fix_checks, both),
  draft: anyones((block) => block.draft, either),
};

const KEYS = Object.keys(RULES).filter((key): key is keyof Policy => key in DEFAULT_POLICY);

/** Where a setting came from, and which layers asked for more than they may. */
export type Origin = { setBy: string[]; overruled: { layer: string; wanted: unknown }[]; isLocked: boolean };

export type Merged = { policy: Policy; origins: Map<keyof Policy, Origin> };

export function mergeLayers(layers: Layer[], locked: string[]): Merged {
  const origins: Merged["origins"] = new Map();
  const policy = { ...DEFAULT_POLICY };
  const settle = <Key extends keyof Policy>(key: Key) => {
    const isLocked = locked.some((lock) => key === lock || key.startsWith(`${lock}.`));
    const { value, ...origin } = applyRule<Policy[Key]>(RULES[key], policy[key], layers, isLocked);
    policy[key] = value;
    origins.set(key, { ...origin, isLocked });
  };
  for (const key of KEYS) settle(key);
  return { policy, origins };
}

function applyRule<T>(rule: Rule<T>, byDefault: T, layers: Layer[], isLocked: boolean) {
  const overruled: Origin["overruled"] = [];
  let current: { value: T; setBy: string[] } = { value: byDefault, setBy: [] };

  for (const level of LEVELS) {
    // A level's specific block replaces its general one, so both are measured against the level before.
    const inherited = current;
    for (const { name, block, onlyTightens } of layers.filter((layer) => layer.level === level)) {
      const wanted = rule.read(block);
      if (wanted === undefined) continue;
      if (rule.loosenedBy === "nobody") {
        current = { value: rule.tighten(current.value, wanted), setBy: [...current.setBy, name] };
        continue;
      }

      if (onlyTightens) {
        const value = rule.tighten(current.value, wanted);
        if (!isDeepStrictEqual(value, current.value)) current = { value, setBy: [name] };
        continue;
      }

      const mayLoosen = !isLocked && LEVELS.indexOf(level) <= LEVELS.indexOf(rule.loosenedBy);
      const loosened = rule.reserve?.(wanted, inherited.value) ?? wanted;
      const value =
        level === "operator" ? wanted : mayLoosen ? loosened : rule.tighten(inherited.value, wanted);

      const gotItsWay = isDeepStrictEqual(value, wanted);
      if (!gotItsWay) overruled.push({ layer: name, wanted });
      current =
        gotItsWay || !isDeepStrictEqual(value, inherited.value) ? { value, setBy: [name] } : inherited;
    }
  }
  return { ...current, overruled };
}
