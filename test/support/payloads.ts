import examples from "@octokit/webhooks-examples" with { type: "json" };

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
