import { readFileSync } from "node:fs";

const FILE = new URL("../node_modules/@octokit/openapi/generated/api.github.com.json", import.meta.url);
const TO_SCHEMA = /(?<="#\/components\/schemas\/)[^"]+/g;

/** Gives the tests what GitHub's description says of requests. All of it would slow each process that they start. */
export default function describeApi(project) {
  const { paths, components } = JSON.parse(readFileSync(FILE, "utf8"));
  const ofRequests = ({ operationId, parameters = [], requestBody }) => ({
    operationId,
    parameters: parameters
      .map((each) => components.parameters[each.$ref?.split("/").pop()] ?? each)
      .filter((each) => each.in === "query")
      .map(({ name, schema }) => ({ name, values: schema.enum })),
    schema: requestBody?.content["application/json"]?.schema,
  });
  const routes = Object.entries(paths).map(([template, methods]) => ({
    template,
    methods: Object.fromEntries(
      Object.entries(methods).map(([verb, operation]) => [verb, ofRequests(operation)]),
    ),
  }));

  const names = new Set(JSON.stringify(routes).match(TO_SCHEMA));
  for (const name of names)
    for (const inner of JSON.stringify(components.schemas[name]).match(TO_SCHEMA) ?? []) names.add(inner);
  project.provide(
    "api",
    JSON.stringify({
      routes,
      schemas: Object.fromEntries([...names].map((name) => [name, components.schemas[name]])),
    }),
  );
}
