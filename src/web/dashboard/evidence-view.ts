// What the tests show about a run's work, and the pictures that were made.

import { html } from "hono/html";
import { describeEvidence } from "../../publish/render/evidence.ts";
import {
  type Evidence,
  lengthOf,
  NO_EVIDENCE,
  type Picture,
  TEST_LISTS,
  type TestList,
} from "../../run/evidence.ts";
import { type CommandResult, describeExit, hasPassed, resultsOf } from "../../run/outcome.ts";
import type { Details } from "../../store/run-queries.ts";
import { formatNumber } from "../../text/plain.ts";
import { badge, card, type Html, markdown, withInlineCode } from "./layout.ts";
import { outputView } from "./log-view.ts";

const HEADINGS: Record<TestList, string> = {
  fixed: "Fail without the change",
  unloadable: "Do not load without the change",
  broken: "Broken by the change",
  failing_on_base: "Fail without the change too",
  flaky: "Flaky",
  removed: "No longer run",
  weakened: "Changed so that they pass",
};

export function evidenceView({ outcome }: Details): Html | undefined {
  if (!outcome || !(outcome.hasWork || outcome.verification)) return undefined;
  const { verification, evidence = NO_EVIDENCE, proof } = outcome;
  const notRun = evidence.not_run.map(
    ({ name, reason }) => html`<li><code>${name}</code>: ${withInlineCode(reason)}</li>`,
  );
  return card("Verify", [
    markdown(describeEvidence(outcome).join("\n\n")),
    resultsOf(verification).map(commandView),
    TEST_LISTS.map((list) => listView(evidence, list)),
    proof?.verdict === "proven" &&
      html`<details><summary>What the tests print without the change</summary>${outputView(proof.failure.output)}</details>`,
    notRun.length > 0 &&
      html`<details><summary>Not run here: ${notRun.length}</summary><ul>${notRun}</ul></details>`,
  ]);
}

function commandView(result: CommandResult): Html {
  const state = hasPassed(result) ? "passed" : result.timedOut ? "cancelled" : "failed";
  return html`<details ${!hasPassed(result) && "open"}>
    <summary>${badge(state, result.timedOut ? "not finished" : undefined)} <code>${result.command}</code> <small>${describeExit(result)}${result.job && `, in ${result.job}`}</small></summary>
    ${outputView(result.output) ?? html`<p class="muted">${result.job ? "Its output is in the log." : "It printed nothing."}</p>`}</details>`;
}

function listView(evidence: Evidence, list: TestList): Html | undefined {
  if (evidence[list].length === 0) return undefined;
  return html`<details><summary>${HEADINGS[list]}: ${formatNumber(lengthOf(evidence, list))}</summary>${outputView(evidence[list].join("\n"))}</details>`;
}

export function picturesView({ id, outcome }: Details): Html | undefined {
  const figures = outcome?.pictures?.map(({ name, by, before }: Picture, index) => {
    const figure = (side: "before" | "after", caption: string) => {
      const path = `/runs/${id}/pictures/${index}/${side}`;
      return html`<figure><a href="${path}"><img src="${path}" alt="${name}: ${caption}" loading="lazy"></a><figcaption>${caption}</figcaption></figure>`;
    };
    const after =
      by === "harness"
        ? "The harness's claim. No test made it."
        : before
          ? "After"
          : "Made by the tests, with the change";
    return html`<h3><code>${name}</code></h3><div class="pictures">${before && figure("before", "Before")}${figure("after", after)}</div>`;
  });
  return figures && html`<div id="pictures">${card("Pictures", figures)}</div>`;
}
