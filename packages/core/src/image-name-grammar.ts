// The grammar of distribution/reference, as its regexp.go has it. Names are split by hand and each pattern
// can match a string in only one way, so no input makes them backtrack.

/** What is wrong with one part of an image name, or undefined if nothing is. */
export type Problem = string | undefined;

const MAX_REPOSITORY = 255;
const MAX_TAG = 128;
const hexLengths = new Map([
  ["sha256", 64],
  ["sha384", 96],
  ["sha512", 128],
  ["blake3", 64],
]);

const quote = (text: string) => JSON.stringify(text.length > 80 ? `${text.slice(0, 77)}...` : text);

/** Whether the first segment of a name with a slash is a registry, as opposed to a Docker Hub account. */
export function looksLikeRegistry(segment: string): boolean {
  return segment === "localhost" || /[.:A-Z]/.test(segment);
}

export function registryProblem(registry: string): Problem {
  const colon = registry.indexOf(":", registry.startsWith("[") ? registry.indexOf("]") : 0);
  const host = colon === -1 ? registry : registry.slice(0, colon);
  const port = colon === -1 ? undefined : registry.slice(colon + 1);
  if (port?.includes(":")) return "an IPv6 address needs brackets, as in [::1]:5000/app";
  if (port !== undefined && !/^\d+$/.test(port)) {
    return `the port ${quote(port)} is not a number. A tag goes after the repository, as in host/app:1.0`;
  }
  const isLabel = (label: string) => /^[a-z\d][a-z\d-]*$/i.test(label) && !label.endsWith("-");
  if (/^\[[a-f\d:]+\]$/i.test(host) || host.split(".").every(isLabel)) return undefined;
  return `the registry ${quote(host)} is not a host name. Use letters, digits, dots and inner dashes, or an IPv6 address in brackets`;
}

export function repositoryProblem(repository: string): Problem {
  if (repository === "") return "the repository is empty. Name one, as in ghcr.io/acme/web";
  if (repository.length > MAX_REPOSITORY) {
    return `the repository has ${repository.length} characters, and the limit is ${MAX_REPOSITORY}`;
  }
  const stray = /[^a-zA-Z\d._/-]/u.exec(repository)?.[0];
  if (stray) return `the repository may not hold ${quote(stray)}. Use a-z, 0-9, ".", "_", "-" and "/"`;
  if (/[A-Z]/.test(repository)) {
    return `the repository must be in lower case. Write ${quote(repository.toLowerCase())}`;
  }
  const bad = repository.split("/").find((part) => !/^[a-z\d]+(?:(?:\.|__?|-+)[a-z\d]+)*$/.test(part));
  if (bad === undefined) return undefined;
  if (bad === "") return "the repository has an empty segment. Remove the extra slash";
  return `the repository's segment ${quote(bad)} must be letters and digits, joined by one ".", one or two "_", or dashes`;
}

export function tagProblem(tag: string): Problem {
  if (tag === "") return 'the tag is empty. Write one after the ":", or remove the ":"';
  if (tag.length > MAX_TAG) return `the tag has ${tag.length} characters, and the limit is ${MAX_TAG}`;
  const stray = /[^\w.-]/u.exec(tag)?.[0];
  if (stray === "+")
    return `a tag may not hold "+". Helm writes it as "_": ${quote(tag.replaceAll("+", "_"))}`;
  if (stray) return `a tag may not hold ${quote(stray)}. Use letters, digits, "_", "." and "-"`;
  return /^\w/.test(tag) ? undefined : `the tag ${quote(tag)} must start with a letter, a digit or "_"`;
}

export function digestProblem(digest: string): Problem {
  if (digest === "") return 'the digest is empty. Write one after the "@", or remove the "@"';
  const colon = digest.indexOf(":");
  if (colon === -1) {
    return /^[a-f\d]{64}$/.test(digest)
      ? 'the digest names no algorithm. Put "sha256:" before it'
      : 'what follows "@" must be a digest, such as sha256:<64 hex digits>. A tag follows ":"';
  }
  const algorithm = digest.slice(0, colon);
  const hex = digest.slice(colon + 1);
  const length = hexLengths.get(algorithm);
  if (length === undefined)
    return `the digest's algorithm is not one of ${[...hexLengths.keys()].join(", ")}`;
  if (!/^[a-f\d]*$/.test(hex)) return "the digest must be in lower-case hex digits";
  if (hex.length === length) return undefined;
  return `a ${algorithm} digest has ${length} hex digits, and this has ${hex.length}. Give all of it`;
}
