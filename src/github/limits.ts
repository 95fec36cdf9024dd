/** The most characters that GitHub takes. */
export const LIMITS = { body: 65_536, title: 255 };
