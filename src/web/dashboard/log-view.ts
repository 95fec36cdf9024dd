// Shows a run's log, and other output of programs, with its colours.

import Anser from "anser";
import { html } from "hono/html";
import { isSettled, type Run } from "../../run/run.ts";
import { LINES_KEPT, LOG_RETENTION_DAYS, type LogLine } from "../../store/run-logs.ts";
import { formatNumber, withoutTerminalCodes } from "../../text/plain.ts";
import { card, type Html } from "./layout.ts";

/** Only these are shown. A background, or black or white text, could make words invisible. */
const COLOUR = /red|green|yellow|blue|magenta|cyan/;

export function withColours(text: string): Html {
  if (!text.includes("\x1b")) return html`${text}`;
  const spans = Anser.ansiToJson(text, { use_classes: true, remove_empty: true }).map(
    ({ content, fg, decorations }) => {
      const classes = [COLOUR.exec(fg ?? "")?.[0], decorations?.includes("bold") && "bold"]
        .filter(Boolean)
        .join(" ");
      const plain = withoutTerminalCodes(content);
      return classes ? html`<span class="${classes}">${plain}</span>` : plain;
    },
  );
  return html`${spans}`;
}

export function logItem({ type, text, at }: LogLine): Html {
  return html`<li class="${type}"><time>${at.slice(11, 19)}</time><span>${withColours(text)}</span></li>`;
}

export function logView(run: Run, lines: LogLine[]): Html {
  const isLive = !isSettled(run);
  if (!isLive && lines.length === 0)
    return card(
      "Log",
      html`<p class="muted">There is none. Logs are kept for ${LOG_RETENTION_DAYS} days.</p>`,
    );
  return card(isLive ? "Live log" : "Log", [
    isLive && html`<p id="log-status" class="notice failed" role="alert" hidden></p>`,
    lines.length >= LINES_KEPT &&
      html`<p class="muted">Earlier entries were dropped: the latest ${formatNumber(LINES_KEPT)} are kept.</p>`,
    html`<div role="log" aria-label="Log"><ol id="log" tabindex="0" data-source="/runs/${run.id}/log" data-cursor="${lines.at(-1)?.cursor}" data-state="${run.state}">${lines.map(logItem)}</ol></div>`,
    isLive && html`<script type="module" src="/assets/live-log.js"></script>`,
  ]);
}

/** A program's output, if it has any. */
export function outputView(text: string | undefined): Html | undefined {
  return text?.trim() ? html`<pre tabindex="0">${withColours(text.trim())}</pre>` : undefined;
}
