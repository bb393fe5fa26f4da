// A registry that makes up its images as it sends them, so that neither a disk nor much processor time is spent
// on serving. It checks and drops what is pushed under `sink/`. It runs as a process of its own, and tells its parent its ports.
import { createHash, type Hash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** The message that the process sends once it listens. */
export interface Ports {
  open: number;
  capped: number;
}

const MiB = 2 ** 20;
const CAP = 25 * MiB;
const SLICE = MiB / 4;
const LAYERS = [190, 110, 70, 50, 35, 22, 13, 7, 2.5, 0.5];
const MANIFEST = "application/vnd.oci.image.manifest.v1+json";

/** `size` bytes, which are `pattern` over and over. */
interface Content {
  pattern: Buffer;
  size: number;
}

const contents = new Map<string, Content>();
const tags = new Map<string, string>();

function* slices({ pattern }: Content, start: number, end: number): Generator<Buffer> {
  for (let position = start; position < end; ) {
    const offset = position % pattern.length;
    const slice = pattern.subarray(offset, offset + Math.min(SLICE, end - position));
    position += slice.length;
    yield slice;
  }
}

function add(mediaType: string, content: Content) {
  const hash = createHash("sha256");
  for (const slice of slices(content, 0, content.size)) hash.update(slice);
  const digest = `sha256:${hash.digest("hex")}`;
  contents.set(digest, content);
  return { mediaType, digest, size: content.size };
}

function addJson(mediaType: string, value: object) {
  const pattern = Buffer.from(JSON.stringify(value));
  return add(mediaType, { pattern, size: pattern.length });
}

function addImage(tag: string, scale: number): void {
  const layers = LAYERS.map((size) => {
    // With gzip's magic number in front, no tool thinks of compressing it.
    const pattern = Buffer.concat([Buffer.from("1f8b0800000000000003", "hex"), randomBytes(MiB - 10)]);
    return add("application/vnd.oci.image.layer.v1.tar+gzip", {
      pattern,
      size: Math.round(size * scale * MiB),
    });
  });
  const rootfs = { type: "layers", diff_ids: layers.map(({ digest }) => digest) };
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  const config = addJson("application/vnd.oci.image.config.v1+json", { os: "linux", architecture, rootfs });
  tags.set(tag, addJson(MANIFEST, { schemaVersion: 2, mediaType: MANIFEST, config, layers }).digest);
}

async function pour(response: ServerResponse, body: Iterable<Buffer>, rate: number): Promise<void> {
  let due = performance.now();
  for (const slice of body) {
    due += (slice.length / rate) * 1000;
    if (due > performance.now()) await sleep(due - performance.now());
    if (await new Promise((resolve) => response.write(slice, resolve))) return;
    // A connection that was held up saves no allowance for a burst.
    due = Math.max(due, performance.now() - (SLICE / rate) * 1000);
  }
  response.end();
}

const uploads: Hash[] = [];

async function receive(request: IncomingMessage, response: ServerResponse, rate: number): Promise<void> {
  const { method } = request;
  const { pathname, searchParams } = new URL(request.url ?? "", "http://localhost");
  if (method === "HEAD" || method === "GET") return void response.writeHead(404).end();
  const isUpload = pathname.includes("/uploads/");
  const id =
    method === "POST" || !isUpload
      ? uploads.push(createHash("sha256")) - 1
      : Number(pathname.split("/").at(-1));
  const hash = uploads[id] as Hash;
  let due = performance.now();
  for await (const chunk of request as AsyncIterable<Buffer>) {
    hash.update(chunk);
    due = Math.max(due, performance.now() - (SLICE / rate) * 1000) + (chunk.length / rate) * 1000;
    if (due > performance.now() + 2) await sleep(due - performance.now());
  }
  if (method !== "PUT")
    return void response.writeHead(202, { location: `/v2/sink/app/blobs/uploads/${id}` }).end();
  const digest = `sha256:${hash.digest("hex")}`;
  const isRight = contents.has(digest) && (searchParams.get("digest") ?? digest) === digest;
  response.writeHead(isRight ? 201 : 400, { "docker-content-digest": digest }).end();
}

const serve =
  (rate: number): RequestListener =>
  (request, response) => {
    const { url = "", method, headers } = request;
    if (url.startsWith("/v2/sink/"))
      return void receive(request, response, rate).catch(() => response.destroy());
    const reference = url.slice(url.lastIndexOf("/") + 1);
    const digest = tags.get(reference) ?? reference;
    const content = contents.get(digest);
    if (!content) return void response.writeHead(url === "/v2/" ? 200 : 404).end();

    const [range, first = 0, last] = /^bytes=(\d+)-(\d*)$/.exec(headers.range ?? "") ?? [];
    const [start, end] = [Number(first), last ? Number(last) + 1 : content.size];
    response.writeHead(range ? 206 : 200, {
      "content-type": url.includes("/manifests/") ? MANIFEST : "application/octet-stream",
      "content-length": end - start,
      "docker-content-digest": digest,
      ...(range && { "content-range": `bytes ${start}-${end - 1}/${content.size}` }),
    });
    void pour(response, method === "HEAD" ? [] : slices(content, start, end), rate);
  };

async function listen(rate: number): Promise<number> {
  const server = createServer(serve(rate)).listen(0, "127.0.0.1");
  await once(server, "listening");
  return (server.address() as AddressInfo).port;
}

for (const [tag, scale] of Object.entries(JSON.parse(process.argv[2] ?? "{}") as Record<string, number>))
  addImage(tag, scale);
process.once("disconnect", () => process.exit());
process.send?.({ open: await listen(Infinity), capped: await listen(CAP) } satisfies Ports);
