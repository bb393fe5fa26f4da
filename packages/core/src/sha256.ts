/** The SHA-256 of the data, in hex. `node:crypto` loads on first use, since importing it costs more than all of core. */
export const sha256 = (data: string | Uint8Array): string =>
  process.getBuiltinModule("node:crypto").createHash("sha256").update(data).digest("hex");
