/** `1 file`, `2 files`. */
export function plural(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** `512 B`, `1.5 MiB`. */
export function formatBytes(bytes: number): string {
  let size = bytes;
  for (const unit of ["B", "KiB", "MiB", "GiB"]) {
    if (size < 1024) return `${Number(size.toFixed(1))} ${unit}`;
    size /= 1024;
  }
  return `${Number(size.toFixed(1))} TiB`;
}
