// What a harness is told while it works: people's later messages, and that its run is near a limit.

import { millisecondsOf } from "../config/policy.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { codeBlock } from "../text/markdown.ts";
import type { SteeringMessage } from "./host.ts";
import type { Scope } from "./scope.ts";

const WARNING_SHARE = 0.85;
const WARNING =
  "This run is close to one of its limits, and will soon be stopped. Start nothing new. Leave the checkout in a working state, and write your last message now, with what is done and what is not.";

/**
 * Passes messages and the warning to `steer`, until disposal. `earlier` are the ids of the messages that the work so far has dealt with.
 * A message counts as `heard` once the model has answered a request that held it, whatever the harness says.
 */
export async function startInterjections(
  { job, host, gateway, clock }: Scope,
  steer: (text: string) => void,
  earlier: string[],
) {
  await using resources = new AsyncDisposableStack();
  const sent = new Map<string, SteeringMessage>();
  const heard: SteeringMessage[] = [];

  const onMessage = (message: SteeringMessage) => {
    if (sent.has(message.id) || earlier.includes(message.id)) return;
    sent.set(message.id, message);
    steer(wordingOf(message));
    host.emit({ type: "stage", text: `Heard ${message.actor}, and passed the message on.`, isUrgent: true });
  };
  const { model, budget } = gateway;
  if (model && host.listen) {
    model.onAnswered = (request) =>
      heard.push(
        ...[...sent.values()].filter((each) => !heard.includes(each) && request.includes(labelOf(each))),
      );
    resources.use(await host.listen(onMessage));
  }

  const warnAt = clock.deadline - (1 - WARNING_SHARE) * millisecondsOf(job.policy["limits.timeout"]);
  let [isLate, hasWarned] = [false, false];
  const warnIfDue = () => {
    const isDue = (isLate || budget.shareUsed >= WARNING_SHARE) && budget.shareUsed < 1;
    // After the model's last message, a warning would only replace that with a reply to it.
    if (hasWarned || !isDue || !model?.isBetweenSteps) return;
    hasWarned = true;
    steer(WARNING);
  };
  const onLate = () => {
    isLate = true;
    warnIfDue();
  };
  resources.use(budget.onSettled(warnIfDue));
  resources.adopt(setTimeout(onLate, Math.max(warnAt - Date.now(), 0)), clearTimeout);
  return transferResources(resources, { heard });
}

function labelOf({ id }: SteeringMessage): string {
  return `(message ${id})`;
}

function wordingOf(message: SteeringMessage): string {
  return [
    `While you were working, ${message.actor} wrote to you ${labelOf(message)}:`,
    codeBlock(message.words),
    "Take it into account. If they call the task off, undo your changes. Your last message must still cover the whole task, and answer this too.",
  ].join("\n\n");
}
