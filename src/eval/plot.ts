// The report's plot of cost against success, as SVG.

import { html } from "hono/html";
import { formatNumber } from "../text/plain.ts";
import type { Figures, Report } from "./report.ts";
import { describeChain, percent } from "./wording.ts";

const [WIDTH, HEIGHT] = [760, 400];
const AREA = { left: 60, right: 600, top: 24, bottom: 344 };
const LINE_HEIGHT = 15;
const CHARACTER_WIDTH = 7;

type Point = { name: string; isChain: boolean; figures: Figures };

export function plotOf({ familiars, escalations }: Report) {
  const points: Point[] = [
    ...familiars.map((figures) => ({ name: figures.id, isChain: false, figures })),
    // One that never escalates is where its first familiar is.
    ...escalations
      .filter(({ escalated }) => escalated > 0)
      .map((figures) => ({ name: describeChain(figures), isChain: true, figures })),
  ].filter(({ figures }) => figures.attempted > 0);
  const isInTokens = points.some(({ figures }) => figures.cost === null);
  const costOf = ({ cost, tokens, attempted }: Figures) => (isInTokens ? tokens : (cost ?? 0)) / attempted;
  const ticks = ticksUpTo(Math.max(...points.map(({ figures }) => costOf(figures)), 0) || 1);
  const x = (cost: number) => AREA.left + ((AREA.right - AREA.left) * cost) / (ticks.at(-1) ?? 1);
  const y = (share: number) => AREA.bottom - (AREA.bottom - AREA.top) * share;
  const unit = isInTokens ? "Tokens" : "Cost";

  const placed: { from: number; to: number; at: number }[] = [];
  const marks = points.map(({ name, isChain, figures }) => {
    const [cx, cy] = [x(costOf(figures)), y(figures.solved / figures.attempted)];
    const label = { from: cx + 10, to: cx + 10 + CHARACTER_WIDTH * name.length, at: cy + 4 };
    const overlaps = ({ from, to, at }: typeof label) =>
      from < label.to && label.from < to && Math.abs(at - label.at) < LINE_HEIGHT;
    if (label.at > AREA.bottom - 4) label.at = AREA.bottom - 6;
    const step = cy > y(0.5) ? -LINE_HEIGHT : LINE_HEIGHT;
    while (placed.some(overlaps)) label.at += step;
    placed.push(label);
    const [low, high] = figures.interval.map(y);
    return html`<g class="${isChain ? "chain" : "familiar"}"><line x1="${cx}" x2="${cx}" y1="${low}" y2="${high}"/><circle cx="${cx}" cy="${cy}" r="5"/><text x="${label.from}" y="${label.at}">${name}</text></g>`;
  });

  const rows = [0, 0.25, 0.5, 0.75, 1].map(
    (share) =>
      html`<line x1="${AREA.left}" x2="${AREA.right}" y1="${y(share)}" y2="${y(share)}"/><text x="${AREA.left - 10}" y="${y(share) + 4}" text-anchor="end">${percent(share)}</text>`,
  );
  const columns = ticks.map(
    (tick) =>
      html`<text x="${x(tick)}" y="${AREA.bottom + 20}" text-anchor="middle">${isInTokens ? formatNumber(tick) : `$${tick}`}</text>`,
  );
  return html`<svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${unit} for each task against the share solved. The tables have the same figures.">
    <g class="axes">${rows}${columns}
      <text x="${(AREA.left + AREA.right) / 2}" y="${HEIGHT - 10}" text-anchor="middle">${unit} for each task</text>
      <text transform="translate(12 ${y(0.5)}) rotate(-90)" text-anchor="middle">Solved</text></g>
    ${marks}</svg>`;
}

/** Round numbers from 0, about five of them. */
function ticksUpTo(largest: number): number[] {
  const magnitude = 10 ** Math.floor(Math.log10(largest / 5));
  const step = magnitude * ([1, 2, 5].find((factor) => 5 * factor * magnitude >= largest) ?? 10);
  return Array.from({ length: Math.ceil(largest / step) + 1 }, (_, index) =>
    Number((index * step).toPrecision(6)),
  );
}
