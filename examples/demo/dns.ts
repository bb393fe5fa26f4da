import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { definePlugin, defineResource } from "longshore";
import { z } from "zod";

/** A custom plugin. It writes one hosts file for each name, into a directory such as dnsmasq's `hostsdir`. */
export function dns(folder: string) {
  async function write({ name, address }: { name: string; address: string }) {
    await mkdir(folder, { recursive: true });
    await writeFile(join(folder, name), `${address} ${name}\n`);
    return { url: `http://${name}` };
  }

  const record = defineResource({
    check: z.strictObject({ name: z.hostname(), address: z.ipv4() }),
    create: write,
    // With no `update`, every change is a replacement. Both records may use the same file, so delete first.
    diff: ({ name, address }, { input }) => ({
      action: name === input.name && address === input.address ? "same" : "replace",
      deleteFirst: true,
    }),
    delete: ({ input }) => rm(join(folder, input.name), { force: true }),
  });
  return definePlugin({ name: "dns", resources: { record } });
}
