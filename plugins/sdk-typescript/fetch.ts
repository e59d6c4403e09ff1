// The runtime's own `fetch` would work in a component, through wasi:http. This one also works in a test, and says why
// a request was refused.

import { BulkheadError } from "./errors.js";
import { invoke } from "./host.js";
import type { RawResponse } from "./http.js";

const WITHOUT_BODY = [204, 205, 304];

globalThis.fetch = async (resource, options) => {
  const request = new Request(resource, options);
  request.signal?.throwIfAborted();
  const { protocol, host, pathname, search } = new URL(request.url);
  const { method } = request;
  const body = method === "GET" || method === "HEAD" ? undefined : new Uint8Array(await request.arrayBuffer());
  const sent = { method, target: pathname + search, headers: [...request.headers], body };
  const reply = await invoke<RawResponse>("http.sendTo", `${protocol}//${host}`, sent).catch((error: unknown) => {
    // As the standard has it.
    throw error instanceof BulkheadError ? new TypeError(error.message, { cause: error }) : error;
  });
  const { status, headers } = reply;
  const response = new Response(WITHOUT_BODY.includes(status) ? null : (reply.body as BodyInit), { status, headers });
  return Object.defineProperty(response, "url", { value: request.url });
};
