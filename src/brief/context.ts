import type { Request, Task } from "../store/run.ts";
import { codeBlock, inlineCode } from "../text/markdown.ts";

/** `context.md`: the thread as the maintainer saw it, and where their comments point. */
export function writeContext({ thread, actor, task }: Request): string {
  const remarks = describeRemarks(task);
  const sections = [
    `# ${thread.kind === "issue" ? "Issue" : "Pull request"} #${thread.number}: ${thread.title}`,
    thread.body ? codeBlock(thread.body, "markdown") : "It has no description.",
    ...(remarks ? [`## What ${actor} asks`, remarks] : []),
  ];
  return `${sections.join("\n\n")}\n`;
}

/** The maintainer's words, then each inline comment under the code that it is about. */
export function describeRemarks(task: Task): string {
  const comments = task.kind === "address_review_comment" ? task.comments : [];
  const inline = comments.map(({ path, line, diffHunk, body }) => {
    const place = `### On ${inlineCode(path)}${line === null ? "" : `, line ${line}`}`;
    return [place, diffHunk && codeBlock(diffHunk, "diff"), body].filter(Boolean).join("\n\n");
  });
  return [task.words, ...inline].filter(Boolean).join("\n\n");
}
