// Shows a run's change, file by file. Whatever is not shown has a marker, and a way to get it.

import { html } from "hono/html";
import { isNotPushed, type KeptChange } from "../../run/publish-result.ts";
import { isSettled, type Run } from "../../run/run.ts";
import type { Details } from "../../store/run-queries.ts";
import type { Store } from "../../store/store.ts";
import { type DiffLine, type FileDiff, fitFiles, linesOf, splitDiff } from "../../text/diff.ts";
import { count, formatNumber } from "../../text/plain.ts";
import { badge, card, type Html, withVisible } from "./layout.ts";

const MAX_DIFF_LENGTH = 500_000;

/** A browser is slow with many more lines than these. The files that caused a hold come first, and may take them all. */
const LINES = { onPage: 3000, ofOtherFile: 500 };

type ShownFile = FileDiff & { index: number; isCause: boolean; isBinary: boolean; lines: DiffLine[] };

/** The stored view of a run's unpushed work. */
export async function keptChangeOf(run: Run, store: Store): Promise<KeptChange | undefined> {
  return isSettled(run) && isNotPushed(run.result) ? store.changes.get(run.id) : undefined;
}

export function diffView(details: Details, change: KeptChange | undefined): Html | undefined {
  const { id, diff, diffProblem } = details;
  if (diffProblem) return card("Change", [html`<p class="warning">It cannot be shown. ${diffProblem}</p>`]);
  if (!change && !diff?.text) return undefined;
  const { sources, rest } = sourcesOf(details, change);
  const links = html`<p class="links">${change && html`<span>Commit <code>${change.commit.slice(0, 12)}</code></span>`}${sources}</p>`;
  if (!change && !diff?.isWhole)
    return card("Change", [
      links,
      omission("It is too large to show, so these are only its files"),
      html`<pre tabindex="0">${withVisible(diff?.text ?? "")}</pre>`,
    ]);

  let room = LINES.onPage;
  const parts = filesOf(details, change).map((file) => {
    const end = Math.min(file.lines.length, room, file.isCause ? room : LINES.ofOtherFile);
    room -= end;
    return { file, end };
  });
  const shortened = parts.filter(({ file, end }) => end < file.lines.length).length;
  return card("Change", [
    links,
    shortened > 0 &&
      omission(
        `It is long, so this page does not show all of ${count(shortened, "file")}. Each is marked, and has a link to the rest`,
      ),
    parts.map(({ file, end }) => fileView(id, file, { start: 0, end }, rest)),
    change?.isCut && omission("It has more files, which are not shown", rest),
    change &&
      html`<details class="file"><summary>Commit messages</summary><pre tabindex="0">${withVisible(change.log)}</pre></details>`,
    change?.isClean &&
      html`<p class="muted">To read the commits, run <code>git fetch ${id}.bundle HEAD</code> in an up-to-date clone, and look at <code>FETCH_HEAD</code>.</p>`,
  ]);
}

/** One page of one file's diff, from its line `start`. */
export function filePartView(
  details: Details,
  change: KeptChange | undefined,
  { index, start }: { index: number; start: number },
): Html | undefined {
  const file = filesOf(details, change)[index];
  if (!file || start >= file.lines.length) return undefined;
  const end = Math.min(start + LINES.onPage, file.lines.length);
  return card(`Lines ${formatNumber(start + 1)} to ${formatNumber(end)} of this file's diff`, [
    start > 0 && html`<p><a href="/runs/${details.id}/files/${index}">From its start</a></p>`,
    fileView(details.id, file, { start, end }, sourcesOf(details, change).rest),
  ]);
}

/** `rest` is where to get what no page has. */
function sourcesOf({ id, diff, pullRequest }: Details, change: KeptChange | undefined) {
  const sources = [
    pullRequest && html`<a href="${pullRequest.url}/files">See it on GitHub</a>`,
    diff?.isWhole && html`<a href="/runs/${id}/change.patch" download>Download the patch</a>`,
    change?.isClean && html`<a href="/runs/${id}/change.bundle" download>Download the commits</a>`,
  ].filter(Boolean);
  return { sources, rest: sources.at(-1) ?? "It cannot be downloaded, since it may hold a secret" };
}

function filesOf({ diff }: Details, change: KeptChange | undefined): ShownFile[] {
  const causes = change?.causes ?? [];
  const others = change?.others ?? fitFiles(splitDiff(diff?.isWhole ? diff.text : ""), MAX_DIFF_LENGTH);
  return [...causes, ...others].map((file, index) => {
    const all = linesOf(file);
    const isBinary = all.some(
      ({ kind, text }) => kind === "heading" && /^(Binary files |GIT binary patch)/.test(text),
    );
    const lines = isBinary ? all.filter(({ text }) => /^(new|deleted|old|rename) /.test(text)) : all;
    return { ...file, index, isCause: index < causes.length, isBinary, lines };
  });
}

function fileView(
  run: string,
  file: ShownFile,
  { start, end }: { start: number; end: number },
  rest: unknown,
): Html {
  const { path, text, omittedLines, index, isCause, isBinary, lines } = file;
  const total = (wanted: string) => formatNumber(lines.filter(({ kind }) => kind === wanted).length);
  const rows = lines
    .slice(start, end)
    .map(
      ({ kind, text, number }) =>
        html`<div class="${kind}" data-number="${number}"><span>${withVisible(text)}</span></div>`,
    );
  const marker =
    (isBinary && "It is a binary file, which is not shown") ||
    (omittedLines &&
      `${count(omittedLines, "more line")} of this file's diff ${omittedLines === 1 ? "is" : "are"} not shown`) ||
    (text === "" && "One commit changes it, and a later one changes it back");
  const later = lines.length - end;
  const isClosed = later > 0 && rows.length === 0;
  const next = html`<a href="/runs/${run}/files/${index}?from=${end}">Read on</a>`;
  return html`<details class="file" ${!isClosed && "open"}>
    <summary><code>${withVisible(path)}</code> ${isCause && badge("held", "caused the hold")}
      ${later > 0 && badge("held", isClosed ? "not shown here" : "shown in part")}
      ${!marker && html`<small><span class="done">+${total("added")}</span> <span class="failed">−${total("removed")}</span></small>`}</summary>
    <div class="diff">${rows}</div>
    ${later > 0 && omission(`The next page has ${later > LINES.onPage ? "the first of " : ""}${count(later, "further line")}`, next)}
    ${marker && omission(marker, rest)}</details>`;
}

function omission(what: string, rest?: unknown): Html {
  return html`<p class="warning omission">${what}.${rest && html` ${rest}.`}</p>`;
}
