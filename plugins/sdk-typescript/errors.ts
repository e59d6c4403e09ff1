/** With `timeout` the action may have happened, and with `unreachable` it has not. */
export type ErrorCode =
  | "not_granted"
  | "forbidden"
  | "invalid_argument"
  | "not_found"
  | "conflict"
  | "limit_exceeded"
  | "timeout"
  | "unreachable"
  | "failed";

/** What a capability throws. One that leaves a tool is the call's refusal, and its message is for the user. */
export class BulkheadError extends Error {
  override name = "BulkheadError";

  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}
