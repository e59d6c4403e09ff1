// Runs a plugin natively, under Bulkhead's own checks, with temporary folders and canned replies.

import { fileURLToPath } from "node:url";

import type { Finding } from "./content.js";
import { derive } from "./derive.js";
import { exportsOf } from "./dispatch.js";
import { toJson, type Data } from "./host.js";
import { Pipe } from "./pipe.js";
import type { Plugin } from "./plugin.js";

const MANIFEST = fileURLToPath(new URL("../plugin.toml", import.meta.url));

export interface Options {
  settings?: Record<string, unknown>;
  /** Each is `KEY=VALUE`, as for `bulkhead grant`. */
  grants?: string[];
  /** The real origin of a slot, if the code spells that out. */
  origins?: Record<string, string>;
}

export interface Canned {
  status?: number;
  json?: unknown;
  body?: Data;
  headers?: Record<string, string>;
  slot?: string;
}

export interface Sent {
  slot: string;
  method: string;
  /** The path and query. */
  target: string;
  headers: Record<string, string>;
  body: Buffer;
}

export interface Preview {
  title: string;
  facts: Record<string, string>;
  /** Its first row names the columns. */
  table: string[][];
  diff: string | null;
}

export interface Progress {
  done: number;
  total: number | null;
  message: string | null;
}

interface Outcome {
  value: unknown;
  failure?: { code: string; message: string; preview?: Omit<Preview, "facts"> & { facts: [string, string][] } };
  requests: (Omit<Sent, "body"> & { body: string })[];
  progress: Progress[];
}

/** A call has failed. One that needs approval has the code `policy_denied`, and its preview if it gave one. */
export class Refusal extends Error {
  override name = "Refusal";
  readonly code: string;
  readonly preview?: Preview;

  constructor({ code, message, preview }: NonNullable<Outcome["failure"]>) {
    super(message);
    this.code = code;
    this.preview = preview ? { ...preview, facts: Object.fromEntries(preview.facts) } : undefined;
  }
}

/** Every folder and endpoint in the manifest is granted. A program needs `grants`, and then really runs. */
export class FakeHost {
  /** What has reached the endpoints. */
  readonly requests: Sent[] = [];
  readonly progress: Progress[] = [];

  private constructor(
    private readonly pipe: Pipe,
    /** By slot. */
    readonly folders: Record<string, string>,
  ) {}

  static async start(plugin: Plugin, { settings = {}, grants = [], origins = {} }: Options = {}): Promise<FakeHost> {
    const manifest = { parts: { file: MANIFEST, derived: derive(plugin.declared) } };
    const pipe = new Pipe(exportsOf(plugin.declared));
    return new FakeHost(pipe, (await pipe.open({ manifest, settings, grants, origins })) as Record<string, string>);
  }

  /** Removes the folders. That also happens when the tests end. */
  close(): Promise<void> {
    return this.pipe.close();
  }

  /** Several replies for one request are given in their order, and the last one again and again. */
  async reply(method: string, target: string, canned: Canned = {}): Promise<void> {
    const { status = 200, json, slot, body = json === undefined ? "" : toJson(json) } = canned;
    const headers = { ...(json !== undefined && { "content-type": "application/json" }), ...canned.headers };
    await this.pipe.tell("reply", {
      slot,
      method,
      target,
      status,
      headers,
      body: Buffer.from(body).toString("base64"),
    });
  }

  /** Returns the result as a client gets it, or throws a `Refusal`. */
  call(tool: string, input: object = {}): Promise<unknown> {
    return this.ask({ tool: { name: tool, arguments: input, approve: false } });
  }

  /** Like `call`, with a person who approves. As in life, the tool then runs again from its start. */
  callApproved(tool: string, input: object = {}): Promise<unknown> {
    return this.ask({ tool: { name: tool, arguments: input, approve: true } });
  }

  /** A resource's text, or its bytes. */
  async read(uri: string): Promise<string | Buffer> {
    const document = (await this.ask({ resource: { uri } })) as string | { blob: string };
    return typeof document === "string" ? document : Buffer.from(document.blob, "base64");
  }

  /** The messages as MCP has them. */
  prompt(name: string, input: Record<string, string> = {}): Promise<unknown> {
    return this.ask({ prompt: { name, arguments: input } });
  }

  async check(): Promise<Finding[]> {
    return (await this.ask({ check: {} })) as Finding[];
  }

  private async ask(question: object): Promise<unknown> {
    const { value, failure, requests, progress } = (await this.pipe.tell("ask", question)) as Outcome;
    this.requests.push(...requests.map((sent) => ({ ...sent, body: Buffer.from(sent.body, "base64") })));
    this.progress.push(...progress);
    if (failure) throw new Refusal(failure);
    return value;
  }
}
