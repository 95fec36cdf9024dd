// What a run waits for from a person. A question or a plan has ended as a run, so only its inbox tells whether it is open.

import { inboxKeyOf } from "../run/origin.ts";
import { isSettled, type Run } from "../run/run.ts";
import { isFinishedPlan } from "../store/run-index.ts";
import { type RunSearch, searchRuns } from "../store/run-queries.ts";
import type { Store } from "../store/store.ts";
import { openPlan } from "./plans.ts";
import { openQuestion } from "./questions.ts";

export type Wait = "release" | "answer" | "go";

export type ListedRun = { run: Run; waitsFor?: Wait };

/** One page passes over closed questions or plans this many times. The next page goes on from there. */
const MAX_REFILLS = 20;

export async function waitOf(run: Run, store: Store): Promise<Wait | undefined> {
  if (run.state === "held") return "release";
  if (run.state === "question")
    return (await openQuestion(inboxKeyOf(run), store, run.familiar))?.id === run.id ? "answer" : undefined;
  if (!isFinishedPlan(run)) return undefined;
  return (await openPlan(run, store, run.familiar))?.id === run.id ? "go" : undefined;
}

/** One page of runs, each with what it waits for. The states `question` and `plan` list only those that are open. */
export async function listRuns(search: RunSearch, store: Store, among?: number[]) {
  const isOpenOnly = search.state === "question" || search.state === "plan";
  const items: ListedRun[] = [];
  let next = search.cursor;
  for (let refills = 0; refills <= MAX_REFILLS; refills += 1) {
    const page = await searchRuns(
      { ...search, limit: search.limit - items.length, cursor: next },
      store,
      among,
    );
    const listed = await Promise.all(
      page.items.map(async (run) => ({ run, waitsFor: await waitOf(run, store) })),
    );
    const closed = isOpenOnly ? listed.filter(({ waitsFor }) => !waitsFor) : [];
    await Promise.all(closed.map(({ run }) => unlistClosed(run, store)));
    items.push(...listed.filter((each) => !closed.includes(each)));
    next = page.next;
    if (closed.length === 0 || !next) break;
  }
  return { items, next };
}

/** The store unlists what is answered or cancelled. This catches the rest, such as a plan that a fix has overtaken. */
async function unlistClosed(run: Run, store: Store): Promise<void> {
  // A plan is open again if the run that came after it fails.
  const isFinal = (await store.inboxes.allRuns(inboxKeyOf(run))).every(isSettled);
  if (isFinal && !(await waitOf(run, store))) await store.runs.unlistAsOpen(run);
}
