// Expands a job's matrix as GitHub does, and picks the combinations that are worth running here.

import { z } from "zod";
import { type CiJob, checksOf, hasRole, requirementsOf } from "../ci-job.ts";
import { isLanguage } from "../toolchains/table.ts";
import { compareVersions, isUnstable } from "../toolchains/versions.ts";
import { Unsupported } from "./expressions.ts";

type Combination = Record<string, unknown>;

/** GitHub's own limit is 256, after `exclude`. */
const MAX_COMBINATIONS = 1024;

/** As the value of an axis such as `target`, these mean cross-compiling. */
const OTHER_PLATFORM = new RegExp(
  `\\b(${process.arch === "arm64" ? "x86_64|amd64" : "aarch64|arm64"}|arm(v\\d\\w*)?|i?[3-6]86|wasm\\w*|s390x|ppc\\w*|powerpc\\w*|riscv\\w*|mips\\w*|musl\\w*|windows|darwin|\\w+bsd|android)\\b`,
);

const OTHER_INTERPRETER = /pypy|graal|jruby|truffle|nightly|\b3\.\d+t\b/;

const entries = z.array(z.record(z.string(), z.unknown())).max(MAX_COMBINATIONS).nullish();
const matrixSchema = z.object({ include: entries, exclude: entries }).catchall(z.array(z.unknown()));

export function combinationsOf(matrix: unknown): Combination[] {
  if (matrix === undefined) return [{}];
  const { data } = matrixSchema.safeParse(matrix);
  if (!data) throw new Unsupported("Its matrix is not a map of lists.");
  const { include, exclude, ...axes } = data;

  let product: Combination[] = Object.keys(axes).length > 0 ? [{}] : [];
  for (const [key, values] of Object.entries(axes)) {
    if (product.length * values.length > MAX_COMBINATIONS)
      throw new Unsupported(`Its matrix has more than ${MAX_COMBINATIONS} combinations.`);
    product = product.flatMap((combination) => values.map((value) => ({ ...combination, [key]: value })));
  }

  const kept = product.filter((combination) => !exclude?.some((entry) => isPartOf(entry, combination)));
  const added: Combination[] = [];
  for (const entry of include ?? []) {
    // An entry extends each combination in which it would change no value of an axis, or else becomes a new one.
    const onAxes = Object.fromEntries(Object.entries(entry).filter(([key]) => key in axes));
    const extended = kept.filter((combination) => isPartOf(onAxes, combination));
    for (const combination of extended) Object.assign(combination, entry);
    if (extended.length === 0) added.push(entry);
  }
  return [...kept, ...added];
}

function isPartOf(part: unknown, whole: unknown): boolean {
  if (typeof part !== "object" || part === null) return String(part) === String(whole);
  return Object.entries(part).every(([key, value]) => isPartOf(value, Reflect.get(Object(whole), key)));
}

/**
 * Of the jobs that one matrix gives, keeps each kind of work in the newest stable version of each toolchain. The first runs in any case,
 * and the others as time allows. One with the next newest version stands in, should the newest not work here.
 */
export function pickFromMatrix(jobs: CiJob[]): CiJob[] {
  // A matrix often has a lint or typing entry, on some older version.
  const [tests, others] = [true, false].map((isTest) =>
    jobs.filter((job) => hasRole(job, "test") === isTest),
  );
  return [tests ?? [], others ?? []].flatMap((group) => {
    const native = preferring(
      group,
      ({ contexts }) => !OTHER_PLATFORM.test(JSON.stringify(Object.values(contexts?.matrix ?? {}))),
    );
    const withStableTools = preferring(native, (job) => !toolchainsOf(job).some(isUnstable));
    // tox or uv may be told the interpreter, which then is no toolchain of the job's.
    const stable = preferring(
      withStableTools,
      ({ contexts }) => !OTHER_INTERPRETER.test(JSON.stringify(Object.values(contexts?.matrix ?? {}))),
    );
    const [first, ...rest] = withoutRepeats(stable).toSorted(byToolchains);
    if (!first) return [];
    const works = [first, ...rest].map(workOf);
    const extras = rest.filter(
      (job, index) => byToolchains(first, job) === 0 || works.indexOf(works[index + 1] ?? "") === index + 1,
    );
    const isOtherLinter = (job: CiJob) =>
      !hasRole(job, "test") && hasRole(job, "lint") && workOf(first) !== workOf(job);
    const older = hasRole(first, "test") ? rest.find((job) => !extras.includes(job)) : undefined;
    return [
      first,
      ...(older ? [{ ...older, standsInFor: [first.name] }] : []),
      ...extras.map((job) => ({ ...job, isExtra: !isOtherLinter(job) || undefined })),
    ];
  });
}

function preferring(jobs: CiJob[], isBetter: (job: CiJob) => boolean): CiJob[] {
  return jobs.some(isBetter) ? jobs.filter(isBetter) : jobs;
}

function toolchainsOf(job: CiJob) {
  return requirementsOf(job).filter(({ name }) => isLanguage(name));
}

function byToolchains(a: CiJob, b: CiJob): number {
  const [ofA, ofB] = [toolchainsOf(a), toolchainsOf(b)];
  const orders = ofA.map((requirement) => {
    const lastIn = (all: typeof ofA) => all.findLast(({ name }) => name === requirement.name) ?? requirement;
    return compareVersions(lastIn(ofA), lastIn(ofB));
  });
  return orders.find((order) => order !== 0) ?? 0;
}

/** What a job does, without the numbers, which are versions. */
function workOf({ steps, env }: CiJob): string {
  return JSON.stringify([
    checksOf({ steps }).map(({ script, folder, env }) => [script, folder, env]),
    env,
  ]).replace(/[\d.]+/g, "");
}

/** Combinations that differ only in their operating system, for one, give the same job. */
function withoutRepeats(jobs: CiJob[]): CiJob[] {
  const keys = jobs.map(({ steps, env, services }) =>
    JSON.stringify([
      steps.map(({ script, tools, folder, env }) => [script, tools, folder, env]),
      env,
      services,
    ]),
  );
  return jobs.filter((_, index) => keys.indexOf(keys[index] ?? "") === index);
}
