const INVISIBLE_RUN = /[\p{Default_Ignorable_Code_Point}\p{Cc}]+/gu;
/** Emoji and some scripts need one or two of these between their characters. */
const JOINER = /^(\ufe0f?\u200d|\u200c|\ufe0e|\ufe0f)$/u;

/** Removes control characters and those that take no room, but for tabs, line ends and single joiners. */
export function withoutInvisible(text: string): string {
  return text.replace(INVISIBLE_RUN, (run) => (JOINER.test(run) ? run : run.replace(/[^\t\n\r]/gu, "")));
}
