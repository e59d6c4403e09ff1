// Runs that outlive their call and the server.

import { big, invoke } from "./host.js";
import { Command, exitOf, outputOf, type Exit, type Output, type RawExit } from "./programs.js";

export interface Step {
  command: Command;
  /** Its stdin is the stdout of the step before. */
  piped?: boolean;
  /** A failure does not end the job if each line of stderr holds one of these. */
  tolerated?: string[];
}

/** Where a job's outcome is posted when it ends, even if no server runs by then. */
export interface Report {
  endpoint: string;
  target: string;
  subject: string;
}

export interface Job {
  id: string;
  /** The step that runs or ran last, with its slot and shape. */
  step: number;
  slot: string;
  shape: string;
  exclusive?: string;
  note: string;
  started: Date;
  finished?: Date;
  /** `undefined` while it runs. */
  exit?: Exit;
}

export type RawJob = Omit<Job, "started" | "finished" | "exit"> & {
  startedMilliseconds: bigint;
  finishedMilliseconds?: bigint;
  exit?: RawExit;
};

/** Runs the steps in order. `note` is kept, so that a later call can tell what the job was for. */
export async function start(steps: (Command | Step)[], options: { note?: string; report?: Report } = {}): Promise<Job> {
  const { note = "", report } = options;
  const records = steps
    .map((step): Step => (step instanceof Command ? { command: step } : step))
    .map(({ command, piped = false, tolerated = [] }) => ({ command: command.record, piped, tolerated }));
  if (report) return jobOf(await invoke("jobs.startWithReport", records, note, report));
  return jobOf(await invoke("jobs.start", records, note));
}

/** Returns when the job has ended or the wait is over. */
export async function get(id: string, { waitMilliseconds = 0, progress = false } = {}): Promise<Job> {
  return jobOf(await invoke("jobs.poll", id, big(waitMilliseconds), progress));
}

export const newestFirst = async (): Promise<Job[]> => (await invoke<RawJob[]>("jobs.all")).map(jobOf);

/** That of the last step. Bulkhead erases it when this call ends, so keep what you need in the store. */
export const output = async (id: string): Promise<Output> => outputOf(await invoke("jobs.readOutput", id));

export const stderr = (id: string, offset = 0): Promise<Uint8Array> => invoke("jobs.readStderr", id, big(offset));

export const stop = (id: string): Promise<void> => invoke("jobs.stop", id);

export const remove = (id: string): Promise<void> => invoke("jobs.remove", id);

export function jobOf({ startedMilliseconds, finishedMilliseconds, exit, ...job }: RawJob): Job {
  const finished = finishedMilliseconds === undefined ? undefined : new Date(Number(finishedMilliseconds));
  return { ...job, started: new Date(Number(startedMilliseconds)), finished, exit: exit && exitOf(exit) };
}
