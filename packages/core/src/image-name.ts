import { LongshoreError } from "./error.js";
import {
  digestProblem,
  type Problem,
  looksLikeRegistry,
  registryProblem,
  repositoryProblem,
  tagProblem,
} from "./image-name-grammar.js";

/** The parts of an image's name, with Docker Hub's defaults filled in. */
export interface ImageName {
  /** The host, with its port if it has one: `docker.io`, `localhost:5000`, `[::1]:5000`. */
  readonly registry: string;
  /** The path in the registry: `library/nginx`. */
  readonly repository: string;
  /** Absent if none was written. With no digest either, the name means `latest`. */
  readonly tag?: string;
  /** Such as `sha256:…`. Where there is one, it decides which image is meant, whatever the tag. */
  readonly digest?: string;
}

interface Refusal {
  part: "name" | keyof ImageName;
  problem: string;
}

const HUB = "docker.io";
const OFFICIAL = "library/";
// More than a host name, a repository, a tag and a digest at their longest.
const MAX_NAME = 1024;

/** Parses a name as Docker does. Throws `INVALID_IMAGE_NAME`, with the wrong part in `details.part`. */
export function parseImageName(text: string): ImageName {
  return accept(read(text), text);
}

/** Like {@link parseImageName}, but gives undefined for a name that is not valid. */
export function tryParseImageName(text: string): ImageName | undefined {
  const result = read(text);
  return "problem" in result ? undefined : result;
}

/** The name in full, `docker.io/library/nginx:1.27`, or with `short` as people write it, `nginx:1.27`. */
export function formatImageName(name: ImageName | string, options: { short?: boolean } = {}): string {
  const { registry, repository, tag, digest } = partsOf(name);
  const path = options.short && registry === HUB ? shortHubPath(repository) : `${registry}/${repository}`;
  return path + (tag === undefined ? "" : `:${tag}`) + (digest === undefined ? "" : `@${digest}`);
}

/** The name with another tag, or with none. A new tag drops the digest, which would otherwise overrule it. */
export function withImageTag(name: ImageName | string, tag: string | undefined): ImageName {
  const parts = partsOf(name);
  return partsOf({ ...parts, tag, digest: tag === undefined ? parts.digest : undefined });
}

/** The name with another digest, or with none. The tag stays. */
export function withImageDigest(name: ImageName | string, digest: string | undefined): ImageName {
  return partsOf({ ...partsOf(name), digest });
}

/** Whether two names ask the same registry for the same thing, however they are written. */
export function sameImageName(a: ImageName | string, b: ImageName | string): boolean {
  return identity(partsOf(a)) === identity(partsOf(b));
}

function identity({ registry, repository, tag = "latest", digest }: ImageName): string {
  const host = registry.toLowerCase().replace(/^(index|registry-1)\.docker\.io$/, HUB);
  return `${host}/${repository} ${digest ?? tag}`;
}

function shortHubPath(repository: string): string {
  const [first = "", second, ...rest] = repository.split("/");
  const short = repository.startsWith(OFFICIAL) && second && rest.length === 0 ? second : repository;
  // A short form that would read as another registry's, or as an image id, is no form of this name.
  return looksLikeRegistry(first) || isImageId(short) ? `${HUB}/${repository}` : short;
}

const isImageId = (text: string) => /^[a-f\d]{64}$/.test(text);

function partsOf(name: ImageName | string): ImageName {
  if (!isParts(name)) return parseImageName(name);
  const result = looksLikeRegistry(name.registry)
    ? complete(name)
    : refuse("registry", "a registry needs a dot or a port, unless it is localhost");
  return accept(result, `${name.registry}/${name.repository}`);
}

function isParts(name: unknown): name is ImageName {
  const { registry, repository } = Object(name) as Record<string, unknown>;
  return typeof registry === "string" && typeof repository === "string";
}

function read(text: unknown): ImageName | Refusal {
  if (typeof text !== "string") return refuse("name", "it must be a string, such as nginx:1.27");
  const problem = wholeProblem(text);
  if (problem) return refuse("name", problem);

  const at = text.indexOf("@");
  const named = at === -1 ? text : text.slice(0, at);
  const slash = named.indexOf("/");
  const hosted = slash !== -1 && looksLikeRegistry(named.slice(0, slash));
  const path = hosted ? named.slice(slash + 1) : named;
  const colon = path.indexOf(":");
  return complete({
    registry: hosted ? named.slice(0, slash) : HUB,
    repository: colon === -1 ? path : path.slice(0, colon),
    tag: colon === -1 ? undefined : path.slice(colon + 1),
    digest: at === -1 ? undefined : text.slice(at + 1),
  });
}

function wholeProblem(text: string): Problem {
  if (text === "") return "it is empty. Write a name such as nginx:1.27";
  if (text.length > MAX_NAME) return `it has ${text.length} characters, and the limit is ${MAX_NAME}`;
  const scheme = /^[a-z][a-z\d+.-]*:\/\//i.exec(text)?.[0];
  if (scheme) return `a name has no scheme. Remove "${scheme}"`;
  if (endOfLogin(text) !== -1) return "a name holds no user or password. Give credentials apart from it";
  if (/\s/.test(text)) return "it holds white space. Remove that";
  if (isImageId(text)) return "64 hex digits are an image's id. Write repository@sha256:<digest>";
  return undefined;
}

/** Where the `@` of `user:password@host/path` is, or -1. */
function endOfLogin(text: string): number {
  // In a URL with no path, what follows the `@` is a host and not a digest.
  const isBareUrl = /^https?:\/\/[^/]*$/i.test(text);
  return (isBareUrl ? text : text.slice(0, text.lastIndexOf("/") + 1)).lastIndexOf("@");
}

function complete({ registry: host, repository: path, tag, digest }: ImageName): ImageName | Refusal {
  const registry = host === "index.docker.io" ? HUB : host;
  const repository = registry === HUB && !path.includes("/") ? OFFICIAL + path : path;
  const problems: [keyof ImageName, Problem][] = [
    ["registry", registryProblem(registry)],
    ["repository", repositoryProblem(path) ?? repositoryProblem(repository)],
    ["tag", optional(tag, "tag", tagProblem)],
    ["digest", optional(digest, "digest", digestProblem)],
  ];
  for (const [part, problem] of problems) if (problem) return refuse(part, problem);
  return { registry, repository, ...(tag && { tag }), ...(digest && { digest }) };
}

function optional(value: unknown, part: string, problemOf: (text: string) => Problem): Problem {
  if (value === undefined) return undefined;
  return typeof value === "string" ? problemOf(value) : `the ${part} must be a string`;
}

const refuse = (part: Refusal["part"], problem: string): Refusal => ({ part, problem });

function accept(result: ImageName | Refusal, given: unknown): ImageName {
  if (!("problem" in result)) return result;
  const text = String(given);
  const login = endOfLogin(text);
  const safe = login > 0 ? `...${text.slice(login)}` : text;
  const subject = safe.length > 200 ? `${safe.slice(0, 197)}...` : safe;
  const message = `${JSON.stringify(subject)} is not an image name: ${result.problem}.`;
  throw new LongshoreError("INVALID_IMAGE_NAME", message, { subject, details: { part: result.part } });
}
