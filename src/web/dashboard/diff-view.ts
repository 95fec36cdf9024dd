// Shows a run's change, file by file. Whatever is not shown has a marker, and a way to get it.

import { html } from "hono/html";
import { isNotPushed, type KeptChange } from "../../run/publish-result.ts";
import { isSettled, type Run } from "../../run/run.ts";
import type { Details } from "../../store/run-queries.ts";
import type { Store } from "../../store/store.ts";
import { type FileDiff, fitFiles, linesOf, splitDiff } from "../../text/diff.ts";
import { count } from "../../text/plain.ts";
import { badge, card, type Html, withVisible } from "./layout.ts";

const MAX_DIFF_LENGTH = 500_000;

/** The stored view of a run's unpushed work. */
export async function keptChangeOf(run: Run, store: Store): Promise<KeptChange | undefined> {
  return isSettled(run) && isNotPushed(run.result) ? store.changes.get(run.id) : undefined;
}

export function diffView(
  { id, diff, diffProblem, pullRequest }: Details,
  change: KeptChange | undefined,
): Html | undefined {
  if (diffProblem) return card("Change", [html`<p class="warning">It cannot be shown. ${diffProblem}</p>`]);
  if (!change && !diff?.text) return undefined;
  const sources = [
    pullRequest && html`<a href="${pullRequest.url}/files">See it on GitHub</a>`,
    diff?.isWhole && html`<a href="/runs/${id}/change.patch" download>Download the patch</a>`,
    change?.isClean && html`<a href="/runs/${id}/change.bundle" download>Download the commits</a>`,
  ].filter(Boolean);
  const rest = sources.at(-1) ?? "It cannot be downloaded, since it may hold a secret";
  const links = html`<p class="links">${change && html`<span>Commit <code>${change.commit.slice(0, 12)}</code></span>`}${sources}</p>`;
  const howToRead =
    change?.isClean &&
    html`<p class="muted">To read the commits, run <code>git fetch ${id}.bundle HEAD</code> in an up-to-date clone, and look at <code>FETCH_HEAD</code>.</p>`;

  if (!change && !diff?.isWhole)
    return card("Change", [
      links,
      omission("It is too large to show, so these are only its files"),
      html`<pre>${withVisible(diff?.text ?? "")}</pre>`,
    ]);
  const {
    causes = [],
    others = fitFiles(splitDiff(diff?.text ?? ""), MAX_DIFF_LENGTH),
    isCut,
  } = change ?? {};
  return card("Change", [
    links,
    causes.map((file) => fileView(file, rest, true)),
    others.map((file) => fileView(file, rest, false)),
    isCut && omission("It has more files, which are not shown", rest),
    change &&
      html`<details class="file"><summary>Commit messages</summary><pre>${withVisible(change.log)}</pre></details>`,
    howToRead,
  ]);
}

function fileView(file: FileDiff, rest: unknown, isCause: boolean): Html {
  const { path, text, omittedLines } = file;
  const lines = linesOf(file);
  const total = (wanted: string) => lines.filter(({ kind }) => kind === wanted).length;
  const isBinary = lines.some(
    (line) => line.kind === "heading" && /^(Binary files |GIT binary patch)/.test(line.text),
  );
  const shown = isBinary ? lines.filter((line) => /^(new|deleted|old|rename) /.test(line.text)) : lines;
  const rows = shown.map(
    ({ kind, text, number }) =>
      html`<div class="${kind}" data-number="${number}"><span>${withVisible(text)}</span></div>`,
  );
  const marker =
    (isBinary && "It is a binary file, which is not shown") ||
    (omittedLines &&
      `${count(omittedLines, "more line")} of this file's diff ${omittedLines === 1 ? "is" : "are"} not shown`) ||
    (text === "" && "One commit changes it, and a later one changes it back");
  return html`<details class="file" open>
    <summary><code>${withVisible(path)}</code> ${isCause && badge("held", "caused the hold")}
      ${!marker && html`<small><span class="done">+${total("added")}</span> <span class="failed">−${total("removed")}</span></small>`}</summary>
    <div class="diff">${rows}</div>${marker && omission(marker, rest)}</details>`;
}

function omission(what: string, rest?: unknown): Html {
  return html`<p class="warning omission">${what}.${rest && html` ${rest}.`}</p>`;
}
