// The contract's four exports. Each throws an error of the contract as a plain record.

import { Audio, Image, type Finding, type Message } from "./content.js";
import { BulkheadError } from "./errors.js";
import { toJson, type Variant } from "./host.js";
import { describe, type Declarations } from "./plugin.js";

export type Exports = ReturnType<typeof exportsOf>;

export function exportsOf({ tools, resources, prompts, checks }: Declarations) {
  return {
    callTool: (name: string, input: string) =>
      faultsAsErrors(async () => {
        const tool = find(tools, name);
        const returned = await run(tool, JSON.parse(input));
        const checked = await tool.options.output?.safeParseAsync(returned);
        // Bulkhead checks an object again, and then names the plugin and the field.
        return { body: bodyOf(checked?.success ? checked.data : returned), isError: false };
      }),

    readResource: (declared: string, uri: string) =>
      faultsAsErrors(async () => {
        const resource = find(resources, declared);
        const result = await run(resource, segmentsOf(declared, uri));
        const body = result instanceof Uint8Array ? { tag: "blob", val: result } : textOf(result);
        return [{ uri, mimeType: resource.options.mimeType ?? "text/plain", body }];
      }),

    getPrompt: (name: string, input: string) =>
      faultsAsErrors(async () => {
        const result = (await run(find(prompts, name), JSON.parse(input))) as string | Message[];
        const messages = typeof result === "string" ? [{ role: "user", content: result }] : result;
        return messages.map(({ role, content }) => ({ role, content: contentOf(content) }));
      }),

    check: (): Promise<Finding[]> =>
      faultsAsErrors(async () => (await Promise.all(checks.map(async (check) => check()))).flat()).catch(
        ({ message }: { message: string }) => [{ health: "failed", message }],
      ),
  };
}

function find<T extends { name: string }>(declared: T[], name: string): T {
  const found = declared.find((one) => one.name === name);
  if (!found) throw new BulkheadError("not_found", `plugin.toml declares \`${name}\`, and the code does not`);
  return found;
}

async function run(entry: Declarations["prompts"][number], input: unknown): Promise<unknown> {
  const read = await entry.input.safeParseAsync(input);
  if (!read.success) throw new BulkheadError("invalid_argument", `invalid arguments: ${describe(read.error)}`);
  return entry.run(read.data as never);
}

function segmentsOf(declared: string, uri: string): object {
  const segments = uri.split("/");
  const named = declared.split("/").flatMap((key, index) => (key.startsWith("{") ? [[key, segments[index]]] : []));
  try {
    return Object.fromEntries(named.map(([key, segment]) => [key.slice(1, -1), decodeURIComponent(segment)]));
  } catch {
    throw new BulkheadError("invalid_argument", "the URI is not percent-encoded");
  }
}

function bodyOf(result: unknown): Variant {
  const parts: unknown[] = Array.isArray(result) ? result : [result];
  const isContent = typeof result === "string" || parts.some((part) => part instanceof Image || part instanceof Audio);
  return isContent ? { tag: "content", val: parts.map(contentOf) } : { tag: "json", val: toJson(result) };
}

function contentOf(part: unknown): Variant {
  if (part instanceof Image) return { tag: "image", val: part };
  return part instanceof Audio ? { tag: "audio", val: part } : textOf(part);
}

function textOf(value: unknown): Variant {
  return { tag: "text", val: typeof value === "string" ? value.toWellFormed() : toJson(value) };
}

/** An error that the author did not expect is the plugin's fault, whatever its type, and never the caller's. */
async function faultsAsErrors<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (fault) {
    // That of `fetch` may stand for one of Bulkhead's.
    const error = fault instanceof TypeError && fault.cause instanceof BulkheadError ? fault.cause : fault;
    if (error instanceof BulkheadError) throw { kind: error.code.replaceAll("_", "-"), message: error.message };
    const message = error instanceof Error || typeof error !== "object" ? String(error) : JSON.stringify(error);
    console.error(error instanceof Error ? `${message}\n${error.stack}` : message);
    throw { kind: "failed", message };
  }
}
