// What a plugin's code adds to its manifest.

import * as z from "zod";

import type { Declarations } from "./plugin.js";

type Schema = z.core.JSONSchema.JSONSchema;

export function derive({ tools, resources, prompts, settings }: Declarations): object {
  return {
    tools: tools.map(({ name, input, options: { output, readOnly, openWorld, ...keys } }) => ({
      name,
      ...keys,
      read_only: readOnly,
      open_world: openWorld,
      input_schema: schemaOf(name, input, "input"),
      // MCP has a schema only for a result that is an object.
      output_schema: output instanceof z.ZodObject ? schemaOf(name, output, "output") : undefined,
    })),
    resources: resources.map(({ name: uri, options: { mimeType = "text/plain", ...keys } }) => ({
      uri,
      ...keys,
      mime_type: mimeType,
    })),
    prompts: prompts.map(({ name, input, options }) => ({ name, ...options, arguments: argumentsOf(name, input) })),
    settings: Object.fromEntries(settings.flatMap(settingsOf)),
  };
}

function schemaOf(name: string, type: z.ZodType, io: "input" | "output"): Schema {
  try {
    const schema = z.toJSONSchema(type, { io, override: dropNoise });
    delete schema.$schema;
    return schema;
  } catch (error) {
    throw new TypeError(`${name}: ${(error as Error).message}`, { cause: error });
  }
}

/** Zod still checks these, and a model gains nothing from reading them. */
function dropNoise({ jsonSchema }: { jsonSchema: Schema }): void {
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  if (jsonSchema.format) delete jsonSchema.pattern;
}

function argumentsOf(prompt: string, input: z.ZodObject): object[] {
  const schema = schemaOf(prompt, input, "input");
  return propertiesOf(schema).map(([name, { description, enum: choices }]) => ({
    name,
    description,
    required: schema.required?.includes(name),
    choices: choices?.map(String),
  }));
}

function settingsOf(settings: z.ZodObject): [string, object][] {
  return propertiesOf(schemaOf("settings", settings, "input")).map(
    ([name, { description = "", default: fallback, env, requires, ...schema }]) => [
      name,
      { description, default: fallback, env, requires, schema },
    ],
  );
}

function propertiesOf(schema: Schema): [string, Schema][] {
  return Object.entries(schema.properties ?? {}) as [string, Schema][];
}
