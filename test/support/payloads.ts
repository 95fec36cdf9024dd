import { createRequire } from "node:module";

/** Imported, these 4 MB would go through Vite and take 30 MB of each worker, which slows every process that it starts. */
export const examples = createRequire(import.meta.url)("@octokit/webhooks-examples");

/** One of GitHub's published example payloads, with the simulation's fields laid over it. */
export function overExample(event, fields) {
  const all = examples.find(({ name }) => name === event).examples;
  return overlay(all.find(({ action }) => action === fields.action) ?? all[0], fields);
}

function overlay(base, fields) {
  const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
  if (!isObject(base) || !isObject(fields)) return fields;
  return {
    ...base,
    ...Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, overlay(base[key], value)])),
  };
}
