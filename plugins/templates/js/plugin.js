// Connects the tools in plugin.toml to Bulkhead. What is logged goes to the server's stderr.

import { read } from "bulkhead:plugin/files@1.1.0";
import { send } from "bulkhead:plugin/http@1.1.0";

import { countWords, greeting } from "./logic.js";

const decoder = new TextDecoder();

/** @type {Record<string, (input: Record<string, string>) => object>} */
const tools = {
  myplugin_greet: ({ name }) => ({ greeting: greeting(name) }),
  myplugin_count_words: ({ path }) => ({ words: countWords(decoder.decode(read("notes", path, 0n, undefined))) }),
  myplugin_fetch({ path }) {
    const response = send("site", { method: "GET", target: path, headers: [] });
    return { status: response.status, text: decoder.decode(response.body) };
  },
};

/**
 * A capability's error passes through. The runtime would lose the message of any other.
 * @type {(error: unknown) => unknown}
 */
function refusal(error) {
  if (!(error instanceof Error) || "payload" in error) return error;
  if (error instanceof RangeError) return { kind: "invalid-argument", message: error.message };
  console.error(`${error}\n${error.stack}`);
  return { kind: "failed", message: String(error) };
}

/** @type {typeof import("bulkhead:plugin/handler@1.1.0")} */
export const handler = {
  callTool(name, input) {
    try {
      return { body: { tag: "json", val: JSON.stringify(tools[name](JSON.parse(input))) }, isError: false };
    } catch (error) {
      throw refusal(error);
    }
  },
  readResource(_declared, uri) {
    throw { kind: "not-found", message: `there is no resource ${uri}` };
  },
  getPrompt(name) {
    throw { kind: "not-found", message: `there is no prompt ${name}` };
  },
  check: () => [],
};
