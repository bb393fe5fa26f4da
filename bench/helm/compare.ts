// Compares a render with helm's, but for generated values. A value counts as generated only where it is seen to
// change between two renders of the same side.

/** The first line that differs. */
export interface Difference {
  template: string;
  ours: string | undefined;
  helm: string | undefined;
}

/** A key or certificate varies in length, so its body is taken as one line. */
const linesOf = (manifest: string) =>
  manifest
    .replace(/(?<=-----BEGIN [A-Z ]+-----)(\s+[\w+/=]+)+(?=\s+-----END)/g, (body) => body.replace(/\s+/g, ""))
    .split("\n");

/** Each list holds one side's renders of the same input. */
export function findDifference(ours: readonly string[], helm: readonly string[]): Difference | undefined {
  if (ours.some((render) => helm.includes(render))) return undefined;
  const [ourRenders, helmRenders] = [ours.map(linesOf), helm.map(linesOf)];
  const [[first = []], [expected = []]] = [ourRenders, helmRenders];
  let template = "";
  for (let index = 0; index < Math.max(first.length, expected.length); index++) {
    const [line, wanted] = [first[index], expected[index]];
    if (wanted?.startsWith("# Source: ")) template = wanted.slice("# Source: ".length);
    if (line === wanted) continue;
    const variants = (renders: string[][]) =>
      renders.filter(({ length }) => length === renders[0]?.length).map((lines) => lines[index] ?? "");
    const generated = fits(wanted, variants(ourRenders)) || fits(line, variants(helmRenders));
    if (!generated) return { template, ours: line, helm: wanted };
  }
  return undefined;
}

/** Whether the variants of a line differ, and `line` starts and ends with the whole words that they share. */
function fits(line: string | undefined, variants: readonly string[]): boolean {
  if (line === undefined || new Set(variants).size < 2) return false;
  const words = variants.map((variant) => variant.split(/([\w+/=]+)/));
  const shared = (lists: string[][]) => {
    const [first = []] = lists;
    const end = first.findIndex((word, index) => lists.some((list) => list[index] !== word));
    return end === -1 ? first : first.slice(0, end);
  };
  const suffix = shared(words.map((list) => list.toReversed())).reverse();
  return line.startsWith(shared(words).join("")) && line.endsWith(suffix.join(""));
}
