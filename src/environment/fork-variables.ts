// On a fork's commit, a harness starts without the variables that could make it load the fork's code.

import { posix } from "node:path";
import { shellWords } from "../text/plain.ts";
import { prefixBin, prefixVariables } from "./prefix.ts";

type Variables = Record<string, string>;

/**
 * The variables that cannot lead a program to the fork's files: those with no option, as in `NODE_OPTIONS`, and no path
 * into the checkout, as in `PYTHONPATH`. `names` are those at the top of the checkout.
 */
export function inertVariables(variables: Variables, workspace: string, names: string[]): Variables {
  const leadsInside = (word: string) => {
    const [top = ""] = posix.relative(workspace, posix.resolve(workspace, word)).split("/");
    return top === "" || names.includes(top);
  };
  const isInert = ([name, value]: [string, string]) => {
    // In a search path, an empty entry is the working folder.
    const words = value.split(/[\s:;,=]/).filter((word) => word !== "" || name.endsWith("PATH"));
    return !words.some((word) => word.startsWith("-") || leadsInside(word));
  };
  // After `pip install --user -e .`, every Python would import the checkout's `sitecustomize.py`.
  return { ...Object.fromEntries(Object.entries(variables).filter(isInert)), PYTHONNOUSERSITE: "1" };
}

/** A script for the harness to source, which gives its shell the project's variables. */
export function environmentScript(variables: Variables, home: string): string {
  const exports = Object.entries({ ...prefixVariables(home), ...variables }).map(
    ([name, value]) => `export ${shellWords([`${name}=${value}`])}`,
  );
  return [
    "unset PYTHONNOUSERSITE",
    `export PATH=${shellWords([prefixBin(home)])}:"$PATH"`,
    ...exports,
    "",
  ].join("\n");
}
