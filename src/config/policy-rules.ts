import { isDeepStrictEqual } from "node:util";
import type { Scope } from "../memory/keys.ts";
import { ALLOW_LEVELS, type Allow, millisecondsOf, type PolicyBlock } from "./policy.ts";

/** The settings in force for one repository. */
export type Policy = {
  enabled: boolean;
  allow: Allow;
  "limits.timeout": string;
  "memory.enabled": boolean;
  "memory.approval_required": boolean;
  "memory.retention_days": number | null;
  "memory.denied": string[];
  "memory.read_scopes": Scope[];
  "memory.write_scopes": Scope[];
  draft: boolean;
};

const LEVELS = ["operator", "installation", "repository"] as const;
export type Level = (typeof LEVELS)[number];

/** One block of one file. Within a level, the more specific comes later. */
export type Layer = { level: Level; name: string; block: PolicyBlock };

type Rule<T> = {
  byDefault: T;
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

/** Each policy key has one rule. */
const RULES: { [Key in keyof Policy]: Rule<Policy[Key]> } = {
  enabled: { byDefault: true, read: (block) => block.enabled, tighten: both, loosenedBy: "operator" },
  allow: {
    byDefault: "write",
    read: (block) => block.allow,
    tighten: lowest((allow) => ALLOW_LEVELS.indexOf(allow)),
    loosenedBy: "installation",
  },
  "limits.timeout": {
    byDefault: "30m",
    read: (block) => block.limits?.timeout,
    tighten: lowest(millisecondsOf),
    loosenedBy: "operator",
  },
  "memory.enabled": {
    byDefault: false,
    read: (block) => block.memory?.enabled,
    tighten: both,
    loosenedBy: "installation",
  },
  "memory.approval_required": {
    byDefault: true,
    read: (block) => block.memory?.approval_required,
    tighten: either,
    loosenedBy: "installation",
  },
  "memory.retention_days": {
    byDefault: 365,
    read: (block) => block.memory?.retention_days,
    tighten: lowest((days) => days ?? Number.POSITIVE_INFINITY),
    loosenedBy: "installation",
  },
  "memory.denied": {
    byDefault: [],
    read: (block) => block.memory?.denied,
    tighten: (a, b) => [...new Set([...a, ...b])],
    loosenedBy: "nobody",
  },
  "memory.read_scopes": {
    byDefault: ["repo", "tenant_shared"],
    read: (block) => block.memory?.read_scopes,
    tighten: common,
    loosenedBy: "installation",
    reserve: (wanted, operators) =>
      wanted.filter((scope) => scope !== "familiar_global" || operators.includes(scope)),
  },
  "memory.write_scopes": {
    byDefault: ["repo"],
    read: (block) => block.memory?.write_scopes,
    tighten: common,
    loosenedBy: "installation",
  },
  draft: { byDefault: true, read: (block) => block.draft, tighten: either, loosenedBy: "repository" },
};

/** What `locked` may name: a key, or a group such as `memory`. */
export const LOCKABLE = [...new Set(Object.keys(RULES).flatMap((key) => [key.replace(/\..*/, ""), key]))];

/** Where a setting came from, and which layers asked for more than they may. */
export type Origin = { setBy: string[]; overruled: { layer: string; wanted: unknown }[]; isLocked: boolean };

export type Merged = { policy: Policy; origins: Map<keyof Policy, Origin> };

export function mergeLayers(layers: Layer[], locked: string[]): Merged {
  const origins: Merged["origins"] = new Map();
  const settle = <Key extends keyof Policy>(key: Key): Policy[Key] => {
    const isLocked = locked.some((lock) => key === lock || key.startsWith(`${lock}.`));
    const { value, ...origin } = applyRule(RULES[key], layers, isLocked);
    origins.set(key, { ...origin, isLocked });
    return value;
  };
  const policy = {
    enabled: settle("enabled"),
    allow: settle("allow"),
    "limits.timeout": settle("limits.timeout"),
    "memory.enabled": settle("memory.enabled"),
    "memory.approval_required": settle("memory.approval_required"),
    "memory.retention_days": settle("memory.retention_days"),
    "memory.denied": settle("memory.denied"),
    "memory.read_scopes": settle("memory.read_scopes"),
    "memory.write_scopes": settle("memory.write_scopes"),
    draft: settle("draft"),
  };
  return { policy, origins };
}

function applyRule<T>(rule: Rule<T>, layers: Layer[], isLocked: boolean) {
  const overruled: Origin["overruled"] = [];
  let current: { value: T; setBy: string[] } = { value: rule.byDefault, setBy: [] };

  for (const level of LEVELS) {
    // A level's specific block replaces its general one, so both are measured against the level before.
    const inherited = current;
    for (const { name, block } of layers.filter((layer) => layer.level === level)) {
      const wanted = rule.read(block);
      if (wanted === undefined) continue;
      if (rule.loosenedBy === "nobody") {
        current = { value: rule.tighten(current.value, wanted), setBy: [...current.setBy, name] };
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
