import { readItem, type Item, readSmall, SMALL_FILE } from "./local.js";

const BLOCK = 512;
// GNU tar reads whole records of twenty blocks.
const RECORD = 20 * BLOCK;
const BATCH = 256 * 1024;
const TYPES = { file: "0", symlink: "2", directory: "5", other: "0" };

const padded = (size: number) => Math.ceil(size / BLOCK) * BLOCK;

/**
 * Writes items as a tar archive in GNU's format, which BusyBox and BSD read too. It fills one buffer with many
 * small files, and so each chunk must be used before the next is asked for.
 */
export async function* tar(items: Iterable<Item>, read: (bytes: number) => void): AsyncGenerator<Buffer> {
  const batch = Buffer.alloc(BATCH + SMALL_FILE + 4 * RECORD);
  let used = 0;
  let flushed = 0;

  function header(name: string, type: string, mode: number, size: number, target = ""): void {
    const block = batch.subarray(used, (used += BLOCK)).fill(0);
    block.write(name, 0, 100);
    block.write(
      `${octal(mode, 7)}\x000000000\x000000000\x00${octal(size % 8 ** 11, 11)}\x0000000000000\x00        ${type}`,
      100,
      "latin1",
    );
    // From 8 GiB up a size is binary, which a first byte of 128 tells.
    if (size >= 8 ** 11) block.fill(0, 124, 136).fill(128, 124, 125).writeBigUInt64BE(BigInt(size), 128);
    block.write(target, 157, 100);
    block.write("ustar  ", 257, "latin1");
    let sum = 0;
    for (let at = 0; at < 264; at++) sum += block[at] as number;
    block.write(`${octal(sum, 6)}\0`, 148, "latin1");
  }

  function pad(size: number): void {
    batch.fill(0, used, (used += padded(size) - size));
  }

  function long(text: string, type: string): void {
    const size = Buffer.byteLength(text) + 1;
    if (size <= 100) return;
    header("././@LongLink", type, 0, size);
    used += batch.write(`${text}\0`, used);
    pad(size);
  }

  function flush(): Buffer {
    flushed += used;
    const chunk = batch.subarray(0, used);
    used = 0;
    return chunk;
  }

  for (const item of items) {
    const { path, kind, mode, file, target } = item;
    const size = kind === "file" ? item.size : 0;
    if (target !== undefined) long(target, "K");
    long(path, "L");
    header(path, TYPES[kind], mode, size, target);
    if (file !== undefined && size <= SMALL_FILE) {
      readSmall(file, size, batch, used);
      used += size;
      read(size);
    } else if (size > 0) {
      yield flush();
      for await (const chunk of readItem(item)) {
        yield chunk;
        read(chunk.length);
      }
      flushed += size;
    }
    pad(size);
    if (used >= BATCH) yield flush();
  }
  const end = Math.ceil((flushed + used + 2 * BLOCK) / RECORD) * RECORD - flushed;
  yield batch.fill(0, used, end).subarray(0, end);
}

const octal = (value: number, digits: number) => value.toString(8).padStart(digits, "0");
