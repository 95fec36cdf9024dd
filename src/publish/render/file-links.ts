import type { EndedRun } from "../../run/run.ts";

/** A line is given as `:12`, `:12:3`, `:12-20`, `#L12` or `#L12-L20`. */
const PATH_AND_LINES = /^(.+?)(?:(?::|#L)(\d+)(?:[:C]\d+)?(?:-L?(\d+))?)?$/;
const LINK_TARGET = /(?<=\]\()(?:<(\/[^<>\n]{1,1000})>|(\/[^\s()]{1,1000}))(?=\))/g;

/** A run whose harness's links to files of its checkout lead to those files on GitHub, as of `commit`. */
export function withFileLinks(run: EndedRun, commit = run.inputs?.target.start): EndedRun {
  if (!run.inputs?.brief || !commit) return run;
  const { repo, workspace } = run.inputs.brief;
  const link = (text: string) =>
    linkFiles(text, workspace.root, `${repo.clone_url.replace(/\.git$/, "")}/blob/${commit}`);
  const { text, description, replies, findings } = run.outcome;
  return {
    ...run,
    outcome: {
      ...run.outcome,
      text: link(text),
      description: description && link(description),
      replies: replies?.map((reply) => ({ ...reply, body: link(reply.body) })),
      findings: findings?.map((finding) => ({ ...finding, body: link(finding.body) })),
    },
  };
}

export function linkFiles(text: string, root: string, baseUrl: string): string {
  return text.replace(LINK_TARGET, (whole, bracketed?: string, bare?: string) => {
    const [, path = "", first, last] = PATH_AND_LINES.exec(bracketed ?? bare ?? "") ?? [];
    if (!path.startsWith(`${root}/`)) return whole;
    const encoded = path
      .slice(root.length)
      .replace(/[ ()#?]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
    return `${baseUrl}${encoded}${first ? `#L${first}` : ""}${last ? `-L${last}` : ""}`;
  });
}
