// What a tool, a prompt or a check can return besides JSON and text.

export class Image {
  constructor(
    readonly data: Uint8Array,
    readonly mimeType = "image/png",
  ) {}
}

export class Audio {
  constructor(
    readonly data: Uint8Array,
    readonly mimeType = "audio/wav",
  ) {}
}

export interface Message {
  role: "user" | "assistant";
  content: string | Image | Audio;
}

/** A line for `bulkhead doctor`. With `failed`, name the cause and the fix. */
export interface Finding {
  health: "ok" | "warning" | "failed";
  message: string;
}
