// Runs of a program that works in a private copy of a granted repository. Paths are relative to that.

import { bytes, invoke, type Data } from "./host.js";
import { jobOf, type Job } from "./jobs.js";
import { outputOf, type Command, type Output, type RawOutput } from "./programs.js";

/** What goes into a copy. */
export interface Source {
  /** A full id. Without it, the working tree. */
  commit?: string;
  /** Copied even if git ignores them. */
  needed?: string[];
  onlyNeeded?: boolean;
  replaced?: Record<string, Data>;
}

export interface Repository {
  commit?: string;
  branch?: string;
  /** As lines of `git status --porcelain`. */
  changes: string[];
  hooks: string;
}

/** What came back from a job's copy. wit/copies.wit explains each field. */
export interface Outcome {
  commit?: string;
  branch?: string;
  obstacles: string[];
  attempt?: [string, string];
  files: string[];
  leftOut: string[];
  diff: string;
  kept: string[];
}

export const inspect = (slot: string): Promise<Repository> => invoke("copies.inspect", slot);

/** Gives the last command's output and the files that were written, and discards the copy. */
export async function run(commands: Command[], source: Source = {}): Promise<[Output, Map<string, Uint8Array>]> {
  type Ran = [RawOutput, { path: string; contents: Uint8Array }[]];
  const [output, files] = await invoke<Ran>("copies.run", recordsOf(commands), recordOf(source));
  return [outputOf(output), new Map(files.map(({ path, contents }) => [path, contents]))];
}

/** The job's commits go onto `branch`, or a detached HEAD for `undefined`. Without `land` they are only shown. */
export async function start(
  commands: Command[],
  source: Source,
  { branch, land = true, note = "" }: { branch: string | undefined; land?: boolean; note?: string },
): Promise<Job> {
  const destination = land ? { tag: "branch", val: branch } : { tag: "nowhere" };
  return jobOf(await invoke("copies.start", recordsOf(commands), note, recordOf(source), destination));
}

export const outcome = (jobId: string): Promise<Outcome> => invoke("copies.readOutcome", jobId);

function recordsOf(commands: Command[]): object[] {
  return commands.map((command) => command.record);
}

function recordOf({ commit, needed = [], onlyNeeded = false, replaced = {} }: Source): object {
  const files = Object.entries(replaced).map(([path, contents]) => ({ path, contents: bytes(contents) }));
  return { commit, needed, onlyNeeded, replaced: files };
}
