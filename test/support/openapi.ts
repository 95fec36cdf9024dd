import { Ajv } from "ajv";
import { inject } from "vitest";

const description = JSON.parse(inject("api"));

const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false });
ajv.addSchema({ components: { schemas: description.schemas } }, "github");
const validators = new Map();

const routes = description.routes
  .map(({ template, methods }) => ({
    template,
    methods,
    pattern: new RegExp(`^${template.replace(/\{.+?\}/g, "[^/]+")}$`),
  }))
  // /issues/comments/{id} goes before /issues/{number}/{anything}.
  .sort((a, b) => a.template.split("{").length - b.template.split("{").length);

/** OpenAPI allows `nullable` without a `type`, and ajv does not. */
const withoutBareNullable = (_, value) =>
  value?.nullable && !value.type ? { ...value, nullable: undefined } : value;

/** How a request departs from GitHub's own description of its API. */
export function departuresOf({ method, path, query, body }) {
  const verb = method.toLowerCase();
  // The description says in words that `path` may be omitted, for a repository's top folder.
  const filled = path.replace(/\/contents\/?$/, "/contents/.");
  const operation = routes.find(({ pattern, methods }) => pattern.test(filled) && methods[verb])?.methods[
    verb
  ];
  if (!operation) return [`${method} ${path} is not in GitHub's API`];

  const { parameters, schema } = operation;
  const departures = [
    ...Object.entries(query).flatMap(([name, value]) => {
      const parameter = parameters.find((each) => each.name === name);
      return parameter && (parameter.values?.includes(value) ?? true) ? [] : [`wrong query ${name}=${value}`];
    }),
    ...Object.keys(body ?? {}).flatMap((name) => (schema?.properties[name] ? [] : [`unknown field ${name}`])),
  ];
  if (schema) {
    if (!validators.has(operation)) {
      validators.set(
        operation,
        ajv.compile(
          JSON.parse(
            JSON.stringify(schema, withoutBareNullable).replaceAll('"#/components', '"github#/components'),
          ),
        ),
      );
    }
    const validate = validators.get(operation);
    if (!validate(body)) departures.push(ajv.errorsText(validate.errors));
  }
  return departures.map((departure) => `${operation.operationId}: ${departure}`);
}
