import { readFileSync } from "node:fs";
import { Ajv } from "ajv";

const file = new URL("../node_modules/@octokit/openapi/generated/api.github.com.json", import.meta.url);
const description = JSON.parse(readFileSync(file, "utf8"));

const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false });
ajv.addSchema({ components: { schemas: description.components.schemas } }, "github");
const validators = new Map();

const routes = Object.entries(description.paths)
  .map(([template, methods]) => ({
    template,
    methods,
    pattern: new RegExp(`^${template.replace(/\{.+?\}/g, "[^/]+")}$`),
  }))
  // /issues/comments/{id} goes before /issues/{number}/{anything}.
  .sort((a, b) => a.template.split("{").length - b.template.split("{").length);

/** How a request departs from GitHub's own description of its API. */
export function departuresOf({ method, path, query, body }) {
  const verb = method.toLowerCase();
  const operation = routes.find(({ pattern, methods }) => pattern.test(path) && methods[verb])?.methods[verb];
  if (!operation) return [`${method} ${path} is not in GitHub's API`];

  const parameters = (operation.parameters ?? []).map(
    (each) => description.components.parameters[each.$ref?.split("/").pop()] ?? each,
  );
  const schema = operation.requestBody?.content["application/json"].schema;
  const departures = [
    ...Object.entries(query).flatMap(([name, value]) => {
      const parameter = parameters.find((each) => each.in === "query" && each.name === name);
      return parameter && (parameter.schema.enum?.includes(value) ?? true)
        ? []
        : [`wrong query ${name}=${value}`];
    }),
    ...Object.keys(body ?? {}).flatMap((name) => (schema?.properties[name] ? [] : [`unknown field ${name}`])),
  ];
  if (schema) {
    if (!validators.has(operation)) {
      validators.set(
        operation,
        ajv.compile(JSON.parse(JSON.stringify(schema).replaceAll('"#/components', '"github#/components'))),
      );
    }
    const validate = validators.get(operation);
    if (!validate(body)) departures.push(ajv.errorsText(validate.errors));
  }
  return departures.map((departure) => `${operation.operationId}: ${departure}`);
}
