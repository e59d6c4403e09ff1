// Requests to the origin that the admin granted. Bulkhead adds the credentials.

import type * as z from "zod";

import { BulkheadError } from "./errors.js";
import type { Dir } from "./files.js";
import { big, bytes, inSnakeCase, invoke, text, toJson, type Data } from "./host.js";
import { describe } from "./plugin.js";

const MAX_QUOTED = 500;

type Scalar = string | number | boolean | undefined;

export interface Options {
  /** One whose value is `undefined` is left out. */
  query?: Record<string, Scalar | Scalar[]>;
  json?: unknown;
  body?: Data;
  headers?: Record<string, string>;
  timeoutMilliseconds?: number;
}

export interface RawResponse {
  status: number;
  headers: [string, string][];
  body: Uint8Array;
}

export interface Saved {
  path: string;
  size: number;
  sha256: string;
}

export class Reply {
  readonly status: number;
  readonly ok: boolean;
  /** Names are in lower case. */
  readonly headers = new Map<string, string>();
  readonly body: Uint8Array;

  constructor(
    { status, headers, body }: RawResponse,
    private readonly request: string,
  ) {
    [this.status, this.ok, this.body] = [status, status >= 200 && status < 300, body];
    for (const [name, value] of headers) {
      this.headers.set(name, this.headers.has(name) ? `${this.headers.get(name)}, ${value}` : value);
    }
  }

  text(): string {
    return text(this.body);
  }

  throwForStatus(): this {
    if (this.ok) return this;
    const fault = `the service answered ${this.request} with ${this.status}: ${this.text().slice(0, MAX_QUOTED)}`;
    throw new BulkheadError(this.status === 404 ? "not_found" : "failed", fault);
  }

  /** Throws for any status but 2xx, so that an error's body is not taken for the answer. */
  json<T = unknown>(schema?: z.ZodType<T>): T {
    const whole = this.throwForStatus().text();
    const unfit = (fault: string) => new BulkheadError("failed", `the service's reply to ${this.request} ${fault}`);
    let value: unknown;
    try {
      value = JSON.parse(whole);
    } catch (fault) {
      throw unfit(`is not JSON: ${(fault as Error).message}`);
    }
    const read = schema?.safeParse(value);
    if (read?.error) throw unfit(`is not as expected: ${describe(read.error)}`);
    return read ? read.data : (value as T);
  }
}

/** A slot in the manifest's `endpoints`. A path is percent-encoded, so use `encodeURIComponent` on a caller's text. */
export class Endpoint {
  constructor(readonly slot: string) {}

  /** Any status is a reply. `unreachable` means that nothing was sent. */
  async request(method: string, path: string, options: Options = {}): Promise<Reply> {
    return new Reply(await invoke("http.send", this.slot, toRequest(method, path, options)), `${method} ${path}`);
  }

  /** Bulkhead streams the body from the parts. Each is data, or a folder and the path of a file in it. */
  async upload(method: string, path: string, parts: (Data | [Dir, string])[], options: Options = {}): Promise<Reply> {
    const body = parts.map((part) =>
      Array.isArray(part)
        ? { tag: "file", val: { slot: part[0].slot, path: part[1] } }
        : { tag: "bytes", val: bytes(part) },
    );
    const request = toRequest(method, path, options);
    return new Reply(await invoke("http.upload", this.slot, request, body), `${method} ${path}`);
  }

  /** Bulkhead streams the reply into a new file. Throws for any status but 2xx. */
  async download(path: string, folder: Dir, name: string, options: Options = {}): Promise<Saved> {
    type Raw = [RawResponse, Omit<Saved, "size"> & { size: bigint }];
    const [request, to] = [toRequest("GET", path, options), { slot: folder.slot, path: name }];
    const [response, saved] = await invoke<Raw>("http.download", this.slot, request, to);
    new Reply(response, `GET ${path}`).throwForStatus();
    return { ...saved, size: Number(saved.size) };
  }

  get(path: string, options?: Options): Promise<Reply> {
    return this.request("GET", path, options);
  }

  post(path: string, options?: Options): Promise<Reply> {
    return this.request("POST", path, options);
  }

  put(path: string, options?: Options): Promise<Reply> {
    return this.request("PUT", path, options);
  }

  patch(path: string, options?: Options): Promise<Reply> {
    return this.request("PATCH", path, options);
  }

  delete(path: string, options?: Options): Promise<Reply> {
    return this.request("DELETE", path, options);
  }

  /** Which of `bearer`, `header`, `cookie` and `client_certificate` Bulkhead will add. */
  async credentials(): Promise<string[]> {
    return (await invoke<string[]>("http.credentials", this.slot)).map(inSnakeCase);
  }
}

function toRequest(method: string, path: string, options: Options): object {
  const { query = {}, json, body = json === undefined ? undefined : toJson(json) } = options;
  const headers = Object.entries(options.headers ?? {});
  if (json !== undefined && !headers.some(([name]) => name.toLowerCase() === "content-type")) {
    headers.push(["content-type", "application/json"]);
  }
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().flatMap((one) => (one === undefined ? [] : [name, one].map(encodeURIComponent).join("="))),
  );
  const target = pairs.length ? `${path}${path.includes("?") ? "&" : "?"}${pairs.join("&")}` : path;
  const timeoutMilliseconds = big(options.timeoutMilliseconds);
  return { method, target, headers, body: body === undefined ? body : bytes(body), timeoutMilliseconds };
}
