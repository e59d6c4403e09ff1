// Confined runs of the programs that the admin granted.

import { big, bytes, inSnakeCase, invoke, text, type Data, type Variant } from "./host.js";

export interface Exit {
  reason: "code" | "signal" | "timed_out" | "stopped" | "limit_exceeded" | "lost";
  /** The code, the signal, or the words for the limit. */
  detail?: number | string;
}

export interface Output {
  exit: Exit;
  ok: boolean;
  stdout: Uint8Array;
  stderr: Uint8Array;
  /** Its stdout. */
  text(): string;
  /** What the run changed under the shape's `restore`, and Bulkhead put back. */
  restored: string[];
  setAside?: string;
  restoreError?: string;
}

export interface Options {
  variables?: Record<string, string>;
  stdin?: Data;
  timeoutMilliseconds?: number;
  /** A key that only one run or job can hold. */
  exclusive?: string;
}

export type RawExit = Variant<string, number | string>;
export type RawOutput = Omit<Output, "exit" | "ok" | "text"> & { exit: RawExit };

export class Command {
  /** As the contract has it. */
  constructor(readonly record: object) {}

  /** Any exit is an output. With `progress`, each line of stderr goes to the client. */
  async run({ progress = false } = {}): Promise<Output> {
    return outputOf(await invoke("programs.run", this.record, progress));
  }
}

/** A slot in the manifest's `programs`. */
export class Program {
  constructor(readonly slot: string) {}

  /** `words` are all of the arguments, the shape's fixed ones too. */
  command(shape: string, words: string[], options: Options = {}): Command {
    const { variables = {}, stdin = "", timeoutMilliseconds, exclusive } = options;
    return new Command({
      slot: this.slot,
      shape,
      arguments: words,
      variables: Object.entries(variables),
      stdin: bytes(stdin),
      timeoutMilliseconds: big(timeoutMilliseconds),
      exclusive,
    });
  }

  /** The program's path. Throws `not_granted`, or `not_found` if it is not installed. */
  locate(): Promise<string> {
    return invoke("programs.locate", this.slot);
  }

  /** Throws `not_granted` if this kernel cannot confine the shape, and the admin has not accepted that. */
  checkKernel(shape: string): Promise<void> {
    return invoke("programs.checkKernel", this.slot, shape);
  }
}

export function exitOf({ tag, val }: RawExit): Exit {
  return { reason: inSnakeCase(tag) as Exit["reason"], detail: val };
}

export function outputOf({ exit, ...output }: RawOutput): Output {
  return { ...output, exit: exitOf(exit), ok: exit.tag === "code" && exit.val === 0, text: () => text(output.stdout) };
}
