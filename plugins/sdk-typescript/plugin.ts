import * as z from "zod";

import type { Finding, Message } from "./content.js";
import { BulkheadError } from "./errors.js";
import { invoke } from "./host.js";

// Compiling a schema would be paid for in each call, as each has a fresh instance.
z.config({ jitless: true });

type Shape = z.ZodRawShape;
type Values<S extends Shape> = z.output<z.ZodObject<S>>;
type Awaitable<T> = T | Promise<T>;
type Segments<Uri> = Uri extends `${string}{${infer Name}}${infer Rest}` ? Name | Segments<Rest> : never;

/** The manifest's keys of a tool. */
export interface ToolOptions {
  description: string;
  readOnly?: boolean;
  destructive?: boolean;
  idempotent?: boolean;
  /** Without this, the tool cannot use the network. */
  openWorld?: boolean;
  /** Every call needs a person's approval, and this tells them its consequence. */
  approval?: string;
  /** The tool calls `call.preview` before it changes anything. */
  preview?: boolean;
  /** The arguments that no approver sees. */
  secret?: string[];
  when?: Record<string, unknown>;
  meta?: Record<string, unknown>;
}

interface Entry<Options> {
  name: string;
  options: Options;
  input: z.ZodObject;
  run: (input: never) => unknown;
}

export interface Declarations {
  tools: Entry<ToolOptions & { output?: z.ZodType }>[];
  resources: Entry<{ name: string; description: string; mimeType?: string }>[];
  prompts: Entry<{ description: string }>[];
  settings: z.ZodObject[];
  checks: (() => Awaitable<Finding[]>)[];
}

/** Make one in the plugin's main file, as its default export. Any function may be `async`. */
export class Plugin {
  readonly declared: Declarations = { tools: [], resources: [], prompts: [], settings: [], checks: [] };

  /** It returns text, an `Image` or `Audio` or an array with those, or anything else as JSON. */
  tool<Input extends Shape = Record<never, never>, Output extends z.ZodType = z.ZodUnknown>(
    name: string,
    { input, ...options }: ToolOptions & { input?: Input; output?: Output },
    run: (input: Values<Input>) => Awaitable<z.input<Output>>,
  ): this {
    this.declared.tools.push({ name, options, input: objectOf(input), run });
    return this;
  }

  /** Each `{name}` in the URI is one segment. It returns text, bytes, or anything else as JSON. */
  resource<Uri extends string>(
    uri: Uri,
    options: { name: string; description: string; mimeType?: string },
    run: (segments: Record<Segments<Uri>, string>) => unknown,
  ): this {
    this.declared.resources.push({ name: uri, options, input: z.looseObject({}), run });
    return this;
  }

  /** A prompt's arguments are strings. It returns the user's text, or messages. */
  prompt<Input extends Shape = Record<never, never>>(
    name: string,
    { input, ...options }: { description: string; input?: Input },
    run: (input: Values<Input>) => Awaitable<string | Message[]>,
  ): this {
    this.declared.prompts.push({ name, options, input: objectOf(input), run });
    return this;
  }

  /**
   * Declares a setting for each key, and returns the function that reads them in a call. `.meta({ env: "NAME" })`
   * names a setting's variable, and `requires` a flag that it needs.
   */
  settings<Settings extends Shape>(shape: Settings): () => Promise<Values<Settings>> {
    const schema = z.object(shape);
    this.declared.settings.push(schema);
    return async () => {
      const read = await schema.safeParseAsync(JSON.parse(await invoke<string>("call.settings")));
      if (read.success) return read.data;
      const fault = `a setting is not usable: ${describe(read.error)}. The admin sets it with \`bulkhead grant\``;
      throw new BulkheadError("not_granted", fault);
    };
  }

  /** It tests the setup for `bulkhead doctor`. */
  check(run: () => Awaitable<Finding[]>): this {
    this.declared.checks.push(run);
    return this;
  }
}

export function describe(error: z.ZodError): string {
  return error.issues.map(({ path, message }) => (path.length ? `${path.join(".")}: ${message}` : message)).join("; ");
}

function objectOf(shape: Shape | undefined): z.ZodObject {
  if (shape instanceof z.ZodType) throw new TypeError("`input` is the keys of an object; write `input: schema.shape`");
  return z.strictObject(shape ?? {});
}
