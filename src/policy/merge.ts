// Merges a repository's layers into one policy. Any layer can tighten a key; each key's rule says who can loosen it.

import { isDeepStrictEqual } from "node:util";
import { intersectHosts } from "../config/host-patterns.ts";
import type { Scope } from "../config/memory-keys.ts";
import {
  ALLOW_LEVELS,
  botNameOf,
  DEFAULT_POLICY,
  millisecondsOf,
  type Policy,
  type PolicyBlock,
} from "../config/policy.ts";

const LEVELS = ["operator", "installation", "repository"] as const;
export type Level = (typeof LEVELS)[number];

/** One block of one file. Within a level, a more specific layer comes after a general one. */
export type Layer = { level: Level; name: string; block: PolicyBlock; onlyTightens?: boolean };

type Rule<T> = {
  read(block: PolicyBlock): T | undefined;
  /** Returns a value that is at least as strict as both. */
  tighten(a: T, b: T): T;
  /**
   * The lowest level that may loosen the key, unless the operator has locked it. With `nobody`, the values of all
   * layers accumulate.
   */
  loosenedBy: Level | "nobody";
  /** For a key whose entries merge by name: what a layer asks for, given the value so far. */
  merge?(current: T, written: T): T;
  /** Removes from a loosened value anything that only the operator can grant. */
  withoutOperatorGrants?(wanted: T, inherited: T): T;
};

const both = (a: boolean, b: boolean) => a && b;
const either = (a: boolean, b: boolean) => a || b;
const intersection = <T>(a: T[], b: T[]) => b.filter((item) => a.includes(item));
const lowest =
  <T>(rank: (value: T) => number) =>
  (a: T, b: T) =>
    rank(b) <= rank(a) ? b : a;

const union = (a: string[], b: string[]) => [...new Set([...a, ...b])];
/** `lib` and `Acme/Lib` are one repository. An owner that the first list names is kept, since it may be another's. */
const commonRepos = (a: string[], b: string[]) => {
  const nameOf = (repo: string) => repo.replace(/.*\//, "").toLowerCase();
  return b.flatMap((wanted) => a.find((allowed) => nameOf(allowed) === nameOf(wanted)) ?? []);
};
const minimum = <T extends number | null>(a: T, b: T) =>
  lowest<T>((value) => value ?? Number.POSITIVE_INFINITY)(a, b);
/** For a key whose values are neither stricter nor looser: when it is locked, the inherited value stays. */
const keepInherited = <T>(a: T) => a;

const byName = <T extends object>(a: T, b: T) => ({ ...a, ...b });

const loosenedBy =
  (level: Level | "nobody") =>
  <T>(read: Rule<T>["read"], tighten: Rule<T>["tighten"]): Rule<T> => ({ read, tighten, loosenedBy: level });
const operatorMayLoosen = loosenedBy("operator");
const installationMayLoosen = loosenedBy("installation");
const repositoryMayLoosen = loosenedBy("repository");
const accumulates = loosenedBy("nobody");

/** Each policy key has one rule. */
const RULES: { [Key in keyof Policy]: Rule<Policy[Key]> } = {
  enabled: operatorMayLoosen((block) => block.enabled, both),
  allow: installationMayLoosen(
    (block) => block.allow,
    lowest((allow) => ALLOW_LEVELS.indexOf(allow)),
  ),
  "limits.timeout": operatorMayLoosen((block) => block.limits?.timeout, lowest(millisecondsOf)),
  "limits.verify_timeout": operatorMayLoosen((block) => block.limits?.verify_timeout, lowest(millisecondsOf)),
  "limits.requests": operatorMayLoosen((block) => block.limits?.requests, minimum),
  "limits.tokens": operatorMayLoosen((block) => block.limits?.tokens, minimum),
  "limits.cost_per_run": operatorMayLoosen((block) => block.limits?.cost_per_run, minimum),
  "limits.cost_per_month": operatorMayLoosen((block) => block.limits?.cost_per_month, minimum),
  "limits.concurrent_runs": operatorMayLoosen((block) => block.limits?.concurrent_runs, minimum),
  "limits.runs_per_day": operatorMayLoosen((block) => block.limits?.runs_per_day, minimum),
  "network.setup": operatorMayLoosen((block) => block.network?.setup, intersectHosts),
  "network.run": operatorMayLoosen((block) => block.network?.run, intersectHosts),
  "network.packages": operatorMayLoosen((block) => block.network?.packages, both),
  protected_paths: accumulates((block) => block.protected_paths, union),
  hold_untrusted: installationMayLoosen((block) => block.hold_untrusted, either),
  "memory.enabled": installationMayLoosen((block) => block.memory?.enabled, both),
  "memory.approval_required": installationMayLoosen((block) => block.memory?.approval_required, either),
  "memory.retention_days": installationMayLoosen((block) => block.memory?.retention_days, minimum),
  "memory.denied": accumulates((block) => block.memory?.denied, union),
  "memory.read_scopes": {
    ...installationMayLoosen((block) => block.memory?.read_scopes, intersection),
    withoutOperatorGrants: (wanted, granted) =>
      wanted.filter((scope) => scope !== "familiar_global" || granted.includes(scope)),
  },
  "memory.write_scopes": installationMayLoosen<Scope[]>((block) => block.memory?.write_scopes, intersection),
  environment: repositoryMayLoosen((block) => block.environment, keepInherited),
  setup: repositoryMayLoosen((block) => block.setup, keepInherited),
  verify: repositoryMayLoosen((block) => block.verify, keepInherited),
  setup_inputs: repositoryMayLoosen((block) => block.setup_inputs, keepInherited),
  "ci.jobs": repositoryMayLoosen((block) => block.ci?.jobs, keepInherited),
  toolchains: { ...repositoryMayLoosen((block) => block.toolchains, keepInherited), merge: byName },
  env: { ...repositoryMayLoosen((block) => block.env, keepInherited), merge: byName },
  services: { ...repositoryMayLoosen((block) => block.services, keepInherited), merge: byName },
  read_repos: installationMayLoosen((block) => block.read_repos, commonRepos),
  instructions: repositoryMayLoosen((block) => block.instructions, keepInherited),
  "review.auto": repositoryMayLoosen((block) => block.review?.auto, both),
  "review.wait": repositoryMayLoosen((block) => block.review?.wait, keepInherited),
  "review.min_severity": repositoryMayLoosen((block) => block.review?.min_severity, keepInherited),
  fix_checks: repositoryMayLoosen((block) => block.fix_checks, both),
  "review.ignore": repositoryMayLoosen((block) => block.review?.ignore, intersection),
  prove: repositoryMayLoosen((block) => block.prove, either),
  verify_pull_requests: repositoryMayLoosen((block) => block.verify_pull_requests, both),
  allow_bots: installationMayLoosen((block) => block.allow_bots?.map(botNameOf), intersection),
  schedules: { ...repositoryMayLoosen((block) => block.schedules, keepInherited), merge: byName },
  base: repositoryMayLoosen((block) => block.base, keepInherited),
  "commits.sign": repositoryMayLoosen(
    (block) => block.commits?.sign,
    lowest((sign) => [true, "auto", false].indexOf(sign)),
  ),
  "commits.sign_off": repositoryMayLoosen((block) => block.commits?.sign_off, either),
  draft: repositoryMayLoosen(
    (block) => block.draft,
    lowest((draft) => [true, "until_verified", false].indexOf(draft)),
  ),
};

const KEYS = Object.keys(RULES).filter((key): key is keyof Policy => key in DEFAULT_POLICY);

/** Which layers set a value, and which were overruled because they tried to loosen it. */
export type Provenance = {
  setBy: string[];
  /** For a key whose entries merge by name, such as `env`: the layer that set each entry. */
  entriesSetBy?: Record<string, string>;
  overruled: { layer: string; wanted: unknown }[];
  isLocked: boolean;
};

export type MergedPolicy = { policy: Policy; origins: Map<keyof Policy, Provenance> };

export function mergeLayers(layers: Layer[], locked: string[]): MergedPolicy {
  const origins: MergedPolicy["origins"] = new Map();
  const policy = { ...DEFAULT_POLICY };
  const mergeKey = <Key extends keyof Policy>(key: Key) => {
    const isLocked = locked.some((lock) => key === lock || key.startsWith(`${lock}.`));
    const { value, ...origin } = applyRule<Policy[Key]>(RULES[key], policy[key], layers, isLocked);
    policy[key] = value;
    origins.set(key, { ...origin, isLocked });
  };
  for (const key of KEYS) mergeKey(key);
  return { policy, origins };
}

/** A key in which a block asks for more than it would inherit, though its level may not loosen that key. */
export type Overreach = { key: keyof Policy; inherited: unknown; loosenedBy: Level | "nobody" };

/** What `layer` cannot have on top of the `earlier` layers alone. */
export function overreachOf(layer: Layer, earlier: Layer[], locked: string[]): Overreach[] {
  const { policy } = mergeLayers(earlier, locked);
  return [...mergeLayers([...earlier, layer], locked).origins]
    .filter(([, { overruled }]) => overruled.some((each) => each.layer === layer.name))
    .map(([key, { isLocked }]) => {
      const { loosenedBy } = RULES[key];
      const needsOperator = isLocked || loosenedBy === layer.level;
      return { key, inherited: policy[key], loosenedBy: needsOperator ? "operator" : loosenedBy };
    });
}

type Setting<T> = { value: T } & Pick<Provenance, "setBy" | "entriesSetBy">;

/** Credits a layer with the entries that it wrote. The others stay with the layers that wrote them. */
function creditEntries<T>(before: Setting<T>, written: T, layer: string) {
  const own = Object.keys(written ?? {}).map((name) => [name, layer] as const);
  const entriesSetBy = { ...before.entriesSetBy, ...Object.fromEntries(own) };
  const layers = Object.values(entriesSetBy);
  return { entriesSetBy, setBy: [...before.setBy, layer].filter((each) => layers.includes(each)) };
}

function applyRule<T>(rule: Rule<T>, defaultValue: T, layers: Layer[], isLocked: boolean) {
  const overruled: Provenance["overruled"] = [];
  let current: Setting<T> = { value: defaultValue, setBy: [] };

  for (const level of LEVELS) {
    // A level's specific block replaces its general one, so both are compared with the previous level's result.
    const inherited = current;
    for (const { name, block, onlyTightens } of layers.filter((layer) => layer.level === level)) {
      const written = rule.read(block);
      if (written === undefined) continue;
      const wanted = rule.merge?.(current.value, written) ?? written;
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
      const loosened = rule.withoutOperatorGrants?.(wanted, inherited.value) ?? wanted;
      const value =
        level === "operator" ? wanted : mayLoosen ? loosened : rule.tighten(inherited.value, wanted);

      const isAsWanted = isDeepStrictEqual(value, wanted);
      if (!isAsWanted) overruled.push({ layer: name, wanted });
      const origin = rule.merge ? creditEntries(current, written, name) : { setBy: [name] };
      current = isAsWanted || !isDeepStrictEqual(value, inherited.value) ? { value, ...origin } : inherited;
    }
  }
  return { ...current, overruled };
}
