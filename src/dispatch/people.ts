// Which of the words after an "@" are people. `@Override` and `@types/node` are not, though an account may have that name.

import type { Familiar } from "../config/config.ts";
import type { RepoClient } from "../github/app.ts";
import { listParticipants } from "../github/conversation.ts";
import { unlessGone } from "../github/errors.ts";
import type { Thread } from "../run/thread.ts";
import { readMentions } from "./mentions.ts";

/** Each costs a request. */
const MAX_LOOKED_UP = 10;

/** The handles in `texts` that name a participant of the thread, a collaborator, or a team of the repository's owner. */
export async function peopleIn(
  texts: string[],
  thread: Thread,
  familiars: Familiar[],
  client: RepoClient,
): Promise<Set<string>> {
  const { octokit, where } = client;
  const handles = [...new Set(texts.flatMap((text) => readMentions(text, familiars).otherHandles))];
  const teams = handles.filter((handle) => handle.startsWith(`${where.owner.toLowerCase()}/`));
  const names = handles.filter((handle) => !handle.includes("/"));
  if (names.length === 0) return new Set(teams);

  // People write "@dependabot" for `dependabot[bot]`.
  const participants = new Set(
    (await listParticipants(client, thread)).map((login) => login.toLowerCase().replace("[bot]", "")),
  );
  const collaborators = await Promise.all(
    names
      .filter((name) => !participants.has(name))
      .slice(0, MAX_LOOKED_UP)
      .map(async (username) =>
        (await unlessGone(octokit.repos.checkCollaborator({ ...where, username }))) ? username : [],
      ),
  );
  return new Set([...teams, ...names.filter((name) => participants.has(name)), ...collaborators.flat()]);
}
