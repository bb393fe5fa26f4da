import { createDigester } from "../oci/digest.js";
import type { PartialFile } from "../store/partial-file.js";
import { blocksOf, shorten, sizeOf, writeAt } from "../store/files.js";

/** The part of a range of a blob that is yet to be written. */
export interface Range {
  position: number;
  end: number;
}

/**
 * A blob that is being put together from ranges. A hash takes bytes in order, so those that arrive in order are
 * hashed as they pass, and the rest are read back from the file once the gap before them has closed.
 */
export interface Assembly {
  /** In order, and without gaps. */
  readonly ranges: readonly Range[];
  /** How many bytes are written, in all ranges. */
  written(): number;
  /** Resolves once the chunks are no longer needed. */
  write(range: Range, chunks: Buffer[]): Promise<void>;
  readonly isWriting: () => boolean;
  /** Notes that ranges are now being fetched side by side. */
  split(): void;
  /** Starts again from the first byte, with `range` as the only range. It refuses once others are under way. */
  restart(range: Range): boolean;
  /** Waits for the hash to catch up, and records the progress for a later run. */
  settle(): Promise<void>;
  /** The digest, once every range is written and settled. */
  digest(): string;
}

/** How much a killed process loses at most, beside what came out of order. */
const RECORD_EVERY = 4 * 2 ** 20;

/** Goes on from the file's progress, in ranges of at most `rangeSize`. An unknown `size` is `Infinity`. */
export async function openAssembly(
  partial: PartialFile,
  blob: { digest: string; size: number },
  rangeSize: number,
): Promise<Assembly> {
  const { handle } = partial;
  const start = Math.min(partial.progress, (await handle.stat()).size, blob.size);
  await shorten(handle, start);

  let ranges: Range[] = [];
  for (let position = start; position < blob.size; position += rangeSize) {
    ranges.push({ position, end: Math.min(position + rangeSize, blob.size) });
  }
  let digester = createDigester(blob.digest);
  let hashed = 0;
  let written = start;
  let following: Promise<void> | undefined;
  let readingBack = false;
  let parallel = false;
  let writes = 0;
  const frontier = () => ranges.find(({ position, end }) => position < end)?.position ?? written;

  async function follow(): Promise<void> {
    for (let end = frontier(); hashed < end; end = frontier()) {
      readingBack = true;
      for await (const block of blocksOf(handle, hashed, end)) digester.update(block);
      hashed = end;
      readingBack = false;
    }
    if (Math.abs(frontier() - partial.progress) >= RECORD_EVERY) await partial.record(frontier());
  }

  await follow();
  return {
    get ranges() {
      return ranges;
    },
    written: () => written,
    async write(range, chunks) {
      const size = sizeOf(chunks);
      writes++;
      const writing = writeAt(handle, chunks, range.position).finally(() => writes--);
      // This thread hashes while another writes.
      if (range.position === hashed && !readingBack) {
        for (const chunk of chunks) digester.update(chunk);
        hashed += size;
      }
      await writing;
      range.position += size;
      written += size;
      // A failure stays in `following`, where `settle` finds it.
      following ??= follow().then(() => (following = undefined));
      following.catch(() => undefined);
    },
    isWriting: () => writes > 0,
    split() {
      parallel = ranges.length > 1;
    },
    restart(range) {
      if (parallel) return false;
      ranges = [Object.assign(range, { position: 0, end: blob.size })];
      digester = createDigester(blob.digest);
      hashed = written = 0;
      return true;
    },
    async settle() {
      await following;
      await follow();
      await partial.record(frontier());
    },
    digest: () => digester.digest(),
  };
}
