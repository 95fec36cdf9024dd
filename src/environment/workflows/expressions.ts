// Evaluates a workflow's `${{ }}`, with GitHub's own library.

import { data, Evaluator, Lexer, Parser, wellKnownFunctions } from "@actions/expressions";
import { messageOf } from "../../host/errors.ts";
import { cut, inlineCode } from "../../text/markdown.ts";

/** By name: `github`, `matrix`, `env` and so on. It must not be changed once it has been used. */
export type Contexts = Record<string, unknown>;

/** A job is beyond what familiard can read. The message is a sentence. */
export class Unsupported extends Error {}

const MAX_EXPRESSION_LENGTH = 4000;
const MAX_VALUE_LENGTH = 100_000;

const CONTEXT_NAMES = "github env vars job jobs steps runner secrets strategy matrix needs inputs".split(" ");
const EMPTY_CONTEXTS = Object.fromEntries(CONTEXT_NAMES.map((name) => [name, {}]));

/** The end is the first `}}` outside quotes. */
const EXPRESSION = /\$\{\{((?:'[^']*'|[^'$])*?)\}\}/g;

/** These have a value only while a job runs. */
const LATE = /\b(steps|env)[.[]|\bgithub\.workspace\b|\brunner\.(temp|tool_cache)\b/i;

/** A job goes on after a step that fails on the default branch too, so to its steps nothing has ever failed. Files are taken to exist. */
const CONSTANTS = { success: true, always: true, failure: false, cancelled: false, hashfiles: "unknown" };

const FUNCTIONS = [
  ...Object.entries(CONSTANTS).map(([name, value]) => ({
    name,
    minArgs: 0,
    maxArgs: 255,
    call: (): data.ExpressionData => data.reviver("", value),
  })),
  // Nested calls of `format` or `toJSON` could otherwise double a text until memory runs out.
  ...Object.entries(wellKnownFunctions).map(([name, known]) => ({
    ...known,
    name,
    call(...args: data.ExpressionData[]) {
      const result = known.call(...args);
      withinLimit(result.coerceString());
      return result;
    },
  })),
];
const FUNCTIONS_BY_NAME = new Map(FUNCTIONS.map((each) => [each.name, each]));

const converted = new WeakMap<Contexts, data.Dictionary>();

function evaluate(expression: string, contexts: Contexts): data.ExpressionData {
  const dictionary: data.Dictionary =
    converted.get(contexts) ??
    JSON.parse(
      JSON.stringify({ ...EMPTY_CONTEXTS, ...contexts }, (_, value) => value ?? null),
      data.reviver,
    );
  converted.set(contexts, dictionary);
  try {
    if (expression.length > MAX_EXPRESSION_LENGTH)
      throw new Error(`it is longer than ${MAX_EXPRESSION_LENGTH} characters`);
    const tree = new Parser(new Lexer(expression).lex().tokens, CONTEXT_NAMES, FUNCTIONS).parse();
    return new Evaluator(tree, dictionary, FUNCTIONS_BY_NAME).evaluate();
  } catch (error) {
    const why = inlineCode(cut(messageOf(error), 200));
    throw new Unsupported(
      `The expression ${inlineCode(cut(expression.trim(), 100))} cannot be evaluated: ${why}.`,
    );
  }
}

function withinLimit(text: string): string {
  if (text.length > MAX_VALUE_LENGTH)
    throw new Unsupported(`A value is longer than ${MAX_VALUE_LENGTH} characters.`);
  return text;
}

/** Replaces each expression in a text by its value, but for those that `keeps` picks. */
export function interpolate(
  text: string,
  contexts: Contexts,
  keeps = (_expression: string) => false,
): string {
  let length = 0;
  const replaced = withinLimit(text).replace(EXPRESSION, (whole, expression: string) => {
    const value = keeps(expression) ? whole : evaluate(expression, contexts).coerceString();
    length += value.length;
    return length > MAX_VALUE_LENGTH ? withinLimit(value.padEnd(length)) : value;
  });
  return withinLimit(replaced);
}

/** For a text that is needed before the job runs. What is not known by then is empty. */
export function interpolateNow(text: string, contexts: Contexts): string {
  const isUnknown = (expression: string) => /\bsteps[.[]/.test(expression);
  return interpolate(
    interpolate(text, contexts, isUnknown).replace(EXPRESSION, (whole, expression) =>
      isUnknown(expression) ? "" : whole,
    ),
    contexts,
  );
}

/** What an earlier job found out, such as which files have changed, is of the default branch and not of the work. */
export function dependsOnOtherJobs(condition: string): boolean {
  return /\bneeds\.[\w-]+\.outputs\b/.test(condition);
}

export function isLate(expression: string): boolean {
  return LATE.test(expression);
}

export function interpolateAll(texts: Record<string, string>, contexts: Contexts, keeps?: typeof isLate) {
  return Object.fromEntries(
    Object.entries(texts).map(([name, text]) => [name, interpolate(text, contexts, keeps)]),
  );
}

/** Like `interpolate`, throughout a structure. A text that is one expression gives its value, which may be a list or a map. */
export function resolve(value: unknown, contexts: Contexts): unknown {
  if (Array.isArray(value)) return value.map((item) => resolve(item, contexts));
  if (typeof value === "object" && value !== null)
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolve(item, contexts)]));
  if (typeof value !== "string") return value;
  const only = onlyExpressionOf(value);
  return only === undefined
    ? interpolate(value, contexts)
    : JSON.parse(JSON.stringify(evaluate(only, contexts), data.replacer));
}

/** An `if` may be written with or without `${{ }}`. */
export function holds(condition: string, contexts: Contexts): boolean {
  const expression = onlyExpressionOf(condition) ?? condition;
  // With text around its expressions, a condition is a text that is not empty.
  if (expression.trim() === "" || expression.includes("${{")) return true;
  return Boolean(data.replacer("", evaluate(expression, contexts)));
}

function onlyExpressionOf(text: string): string | undefined {
  const [first] = withinLimit(text).matchAll(EXPRESSION);
  return first?.[0] === text.trim() ? first[1] : undefined;
}
