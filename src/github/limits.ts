/** The most that GitHub takes: characters, and annotations in one call. */
export const LIMITS = { body: 65_536, title: 255, annotations: 50 };
