const MiB = 2 ** 20;

/** The most that a server can make the client do. */
export const limits = {
  manifestBytes: 4 * MiB,
  pageBytes: 32 * MiB,
  /** For whatever is read into memory whole, unless the caller sets another. */
  bufferedBytes: 64 * MiB,
  indexDepth: 8,
  manifests: 1000,
  pages: 10_000,
};
