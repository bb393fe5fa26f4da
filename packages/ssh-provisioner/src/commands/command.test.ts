import { execFileSync } from "node:child_process";
import { createRedactor, secret } from "@longshore/core";

import fc from "fast-check";
import { expect, test } from "vitest";
import { describeCommand, toScript, sh } from "./command.js";
import { createMaskedStream } from "./output.js";

const textOf = (alphabet: string, minLength = 0) =>
  fc.string({ unit: fc.constantFrom(...alphabet), minLength });

test("a template's value stays text, whatever quotes it stands in", () => {
  const values = fc.sample(textOf("ab '\"\\$`()*;\n#!{}é"), { seed: 1, numRuns: 200 });
  const script = values.map((value) =>
    toScript(sh`printf '%s\0' ${value} "<${value}>" '<${value}>' \"${value} # it's
    printf '%s\0' ${value}`),
  );
  const printed = execFileSync("sh", { input: script.join("\n"), encoding: "utf8" });
  expect(printed.split("\0").slice(0, -1)).toEqual(
    values.flatMap((value) => [value, `<${value}>`, `<${value}>`, `"${value}`, value]),
  );
});

test("a value is not run even where the quotes are nested", () => {
  const script = toScript(sh`echo "$(echo "${"$(echo ran)"}")" "\${UNSET_HERE:-fallback}"`);
  expect(execFileSync("sh", ["-c", script], { encoding: "utf8" })).toBe("$(echo ran) fallback\n");
});

test.for(["sh", "bash"])(
  "a value stays one word in a substitution, and whole in a here-document, under %s",
  (shell) => {
    const value = `a  * 'b' "c" $d \\`;
    const script = toScript(sh`# it's a comment
printf '%s %s %s\n' "$(printf '[%s]' ${value} "${value}" '${value}' ${""})" "\`printf '[%s]' ${value}\`" $((1 << 2))
cat <<EOF; cat <<-'END'
it's ${value} '${value}'
EOF
it's $plain
END
printf %s '${value}' $((${1} + 1))`);
    expect(execFileSync(shell, ["-c", script], { encoding: "utf8" }).split("\n")).toEqual([
      `[${value}][${value}][${value}][] [${value}] 4`,
      `it's ${value} '${value}'`,
      "it's $plain",
      `${value}2`,
    ]);
  },
);

test("a template refuses a value where the shell would not put it in", () => {
  expect(
    () => sh`cat <<'EOF'
${"value"}
EOF`,
  ).toThrow("here-document");
});

test("a template refuses a value that would become the word undefined", () => {
  expect(() => sh`rm -r /srv/${undefined as never}`).toThrow("values[0]");
  expect(() => sh("ls" as never)).toThrow("use it as a tag");
});

test("a command is described without its secrets", () => {
  expect(describeCommand(sh`login ${"a b"} ${[1, secret("x")]}`)).toBe("login 'a b' 1 [secret]");
});

test("a stream is masked as its whole text would be, wherever it is split", () => {
  const property = fc.property(
    textOf("abé\n"),
    fc.array(textOf("abé", 6), { maxLength: 2 }),
    fc.integer({ min: 1, max: 4 }),
    (text, secrets, step) => {
      let streamed = "";
      const redactor = createRedactor(secret(secrets));
      const stream = createMaskedStream(redactor, (piece) => (streamed += piece));
      const bytes = Buffer.from(text + secrets.join("") + text);
      for (let at = 0; at < bytes.length; at += step) stream.add(bytes.subarray(at, at + step));
      stream.end();
      expect(streamed.replace(/(\[secret\])+/g, "[secret]")).toBe(redactor.text(bytes.toString()));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});
