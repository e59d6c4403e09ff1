// Joins a plugin in a test to `bulkhead plugin fake-host`.

import { AsyncLocalStorage } from "node:async_hooks";
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";

import type { Exports } from "./dispatch.js";
import { connect, type Link, type Variant } from "./host.js";

type Answer = [kind: string, payload: unknown];

// Tests may run side by side, each with its own host.
const links = new AsyncLocalStorage<Link>();

export class Pipe {
  private readonly host = spawn(process.env.BULKHEAD_BINARY ?? "bulkhead", ["plugin", "fake-host"], {
    stdio: ["pipe", "pipe", "inherit"],
  });
  private readonly lines = createInterface(this.host.stdout)[Symbol.asyncIterator]();
  private readonly questions = new Queue();

  constructor(private readonly exports: Exports) {
    connect((name, parameters) => {
      const link = links.getStore();
      if (!link) throw new Error("Bulkhead can be used only during a call of FakeHost");
      return link(name, parameters);
    });
  }

  async open(start: object): Promise<unknown> {
    await once(this.host, "spawn").catch((cause: unknown) => {
      throw new Error("a test needs bulkhead on PATH, or its path in BULKHEAD_BINARY", { cause });
    });
    // A test that does not close its host still ends.
    [this.host, this.host.stdin as Socket].forEach((handle) => handle.unref());
    return this.tell("start", start);
  }

  async close(): Promise<void> {
    if (this.host.exitCode !== null) return;
    this.host.ref();
    this.host.stdin.end();
    await once(this.host, "exit");
  }

  /** Returns what the host answers in the end, once it has had the exports run that it wants. */
  tell(kind: string, payload: object): Promise<unknown> {
    return this.questions.add(async () => {
      let answer = await this.exchange(kind, payload);
      while (answer[0] === "export") answer = await this.run(...(answer[1] as [string, string[]]));
      return answer[1];
    });
  }

  private run(name: string, parameters: string[]): Promise<Answer> {
    const imports = new Queue();
    return new Promise((end, fail) => {
      const link: Link = (member, values) =>
        imports.add(async () => {
          const answer = await this.exchange("import", [inSnakeCase(member), marked(values)]);
          if (answer[0] === "returned") return returnedBy(answer[1]);
          // Bulkhead has ended the call. As in a component, no more of the plugin's code runs.
          end(answer);
          return new Promise(() => {});
        });
      const run = this.exports[inCamelCase(name) as keyof Exports] as (...texts: string[]) => Promise<unknown>;
      const returned = links.run(link, run, ...parameters).then(
        (val) => (name === "check" ? val : { tag: "ok", val }),
        (val: unknown) => ({ tag: "err", val }),
      );
      const finish = (value: unknown) =>
        imports.add(() =>
          this.exchange("returned", marked(value))
            .then(end, fail)
            .then(() => new Promise(() => {})),
        );
      void returned.then(finish);
    });
  }

  private async exchange(kind: string, payload: unknown): Promise<Answer> {
    const output = this.host.stdout as Socket;
    output.ref();
    this.host.stdin.write(`${JSON.stringify({ [kind]: payload })}\n`);
    const { value = '{"fault": "the fake host has ended"}' } = await this.lines.next();
    output.unref();
    const [answer] = Object.entries(JSON.parse(value as string) as object);
    if (answer[0] === "fault") throw new Error(answer[1] as string);
    return answer;
  }
}

/** The host answers one line at a time. */
class Queue {
  private last: Promise<unknown> = Promise.resolve();

  add<T>(work: () => Promise<T>): Promise<T> {
    const done = this.last.then(work);
    this.last = done.catch(() => {});
    return done;
  }
}

function returnedBy(result: unknown): unknown {
  const value = unmarked(result) as Variant | undefined;
  if (value?.tag === "err") throw Object.assign(new Error(), { payload: value.val });
  return value?.tag === "ok" ? value.val : value;
}

function marked(value: unknown): unknown {
  if (value instanceof Uint8Array) return { $bytes: Buffer.from(value).toString("base64") };
  if (typeof value === "bigint") return { $big: String(value) };
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(marked);
  if ("tag" in value) return { $tag: value.tag, $value: marked((value as Variant).val) };
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [inSnakeCase(name), marked(field)]));
}

function unmarked(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value ?? undefined;
  if (Array.isArray(value)) return value.map(unmarked);
  const { $bytes, $big, $enum, $tag, $value } = value as Record<string, string | undefined>;
  if ($bytes !== undefined) return new Uint8Array(Buffer.from($bytes, "base64"));
  if ($big) return BigInt($big);
  if ($tag) return { tag: $tag, val: unmarked($value) };
  return $enum ?? Object.fromEntries(Object.entries(value).map(([name, one]) => [inCamelCase(name), unmarked(one)]));
}

function inSnakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
}

function inCamelCase(name: string): string {
  return name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}
