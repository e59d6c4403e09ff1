// Files in the folders that the admin granted. Bulkhead keeps a copy of whatever is replaced, for `bulkhead undo`.

import { BulkheadError } from "./errors.js";
import { big, bytes, invoke, type Data, type Variant } from "./host.js";

export interface Entry {
  name: string;
  kind: "file" | "folder" | "link" | "other";
  size: number;
  modified: Date;
  executable: boolean;
}

interface Version {
  sha256: string;
  stamp?: string;
}

type RawEntry = Omit<Entry, "size" | "modified"> & { size: bigint; modifiedNanoseconds: bigint };

/** A file as it was last read or saved. Its three fields can be kept in the store for a later call. */
export class File {
  constructor(
    readonly slot: string,
    readonly path: string,
    public version: Version,
  ) {}

  /** Throws `conflict` if someone else has saved it meanwhile. */
  async save(data: Data): Promise<void> {
    const unchanged = { tag: "unchanged", val: this.version };
    this.version = await invoke("files.writeIf", this.slot, this.path, bytes(data), unchanged, undefined);
  }

  /** Makes a file that is as private as this one. */
  async saveAs(folder: Dir, path: string, data: Data, { overwrite = false } = {}): Promise<File> {
    const [target, like] = [await folder.resolve(path), { slot: this.slot, path: this.path }];
    const version = await invoke<Version>("files.writeIf", folder.slot, target, bytes(data), when(overwrite), like);
    return new File(folder.slot, target, version);
  }

  async hasChanged(): Promise<boolean> {
    const now = await invoke<Version | undefined>("files.versionOf", this.slot, this.path, this.version);
    return now?.sha256 !== this.version.sha256;
  }

  /** Throws `conflict` if it has changed. */
  remove(): Promise<void> {
    return invoke("files.removeIf", this.slot, this.path, this.version);
  }
}

/** A slot in the manifest's `dirs`. A path is absolute, from `~/`, or relative to a granted folder. */
export class Dir {
  constructor(readonly slot: string) {}

  roots(): Promise<string[]> {
    return invoke("files.roots", this.slot);
  }

  /** The absolute, link-free spelling of a path, which need not exist yet. */
  resolve(path: string): Promise<string> {
    return invoke("files.resolve", this.slot, path);
  }

  async stat(path: string): Promise<Entry | undefined> {
    const found = await invoke<RawEntry | undefined>("files.stat", this.slot, path);
    return found && entryOf(found);
  }

  async entries(path = "."): Promise<Entry[]> {
    return (await invoke<RawEntry[]>("files.listFolder", this.slot, path)).map(entryOf);
  }

  readBytes(path: string, offset = 0, length?: number): Promise<Uint8Array> {
    return invoke("files.read", this.slot, path, big(offset), big(length));
  }

  async readText(path: string): Promise<string> {
    const data = await this.readBytes(path);
    try {
      return new TextDecoder("utf-8", { fatal: true }).decode(data);
    } catch {
      throw new BulkheadError("invalid_argument", `${path} is not text in UTF-8`);
    }
  }

  /** Reads a file that is to be saved again. */
  async open(path: string): Promise<[Uint8Array, File]> {
    const resolved = await this.resolve(path);
    const [data, version] = await invoke<[Uint8Array, Version]>("files.readWhole", this.slot, resolved);
    return [data, new File(this.slot, resolved, version)];
  }

  /**
   * Writes atomically, making missing folders. Throws `conflict` if the file exists, unless `overwrite`. To change a
   * file that someone else may be working on, use `open`.
   */
  async write(path: string, data: Data, { overwrite = false, ownerOnly = false } = {}): Promise<void> {
    if (ownerOnly) await invoke("files.writePrivate", this.slot, path, bytes(data), when(overwrite));
    else await invoke(overwrite ? "files.write" : "files.create", this.slot, path, bytes(data));
  }

  append(path: string, data: Data): Promise<void> {
    return invoke("files.append", this.slot, path, bytes(data));
  }

  truncate(path: string, length: number): Promise<void> {
    return invoke("files.truncate", this.slot, path, BigInt(length));
  }

  /** Removes a file, a link or an empty folder. */
  remove(path: string): Promise<void> {
    return invoke("files.remove", this.slot, path);
  }

  makePrivate(path: string): Promise<void> {
    return invoke("files.makePrivate", this.slot, path);
  }

  setExecutable(path: string, executable = true): Promise<void> {
    return invoke("files.setExecutable", this.slot, path, executable);
  }

  /** Locks a file or folder against other calls and servers, until this call ends. */
  lock(path: string, waitMilliseconds = 0): Promise<void> {
    return invoke("files.lock", this.slot, path, big(waitMilliseconds));
  }
}

function entryOf({ size, modifiedNanoseconds, ...entry }: RawEntry): Entry {
  return { ...entry, size: Number(size), modified: new Date(Number(modifiedNanoseconds / 1_000_000n)) };
}

function when(overwrite: boolean): Variant {
  return { tag: overwrite ? "any" : "absent" };
}
