import { unmarshal } from "@longshore/yaml";
import { toBytes, toText } from "../go/bytes.js";
import { type Caller, type Func, func, type Functions } from "../go/func.js";
import { checkTree, recover } from "../go/limits.js";
import { toValue, type Value } from "../go/value.js";
import { decodeAs } from "./encoding.js";

import { type Dialect, emitYaml, PRETTY, THROUGH_JSON } from "./yaml-emitter.js";

function encode(caller: Caller, value: Value, dialect: Dialect, onError?: () => string): string {
  caller.spend(checkTree(value));
  const emit = () => emitYaml(value, dialect);
  return onError ? recover(emit, onError) : emit();
}

/** Helm's `toYaml`, which gives nothing for a value that it cannot write. */
export const toYaml = (caller: Caller, value: Value): string => encode(caller, value, THROUGH_JSON, () => "");

const decoder = (kind: "map" | "slice"): Func =>
  func(["string"], function (bytes) {
    this.spend(bytes.length / 8);

    const result = unmarshal(toText(bytes));
    const decode = (): Value => {
      if ("error" in result) throw new Error(`error converting YAML to JSON: ${toBytes(result.error)}`);
      const value = toValue(result.value);
      // Aliases make more than the text's length says.
      if (bytes.includes("*")) this.spend(checkTree(value));
      return value ?? (kind === "map" ? new Map() : []);
    };
    return decodeAs(kind, decode, "error unmarshaling JSON: while decoding JSON: ");
  });

export const yaml: Functions = {
  toYaml: func(["any"], function (value) {
    return toYaml(this, value);
  }),
  mustToYaml: func(["any"], function (value) {
    return encode(this, value, THROUGH_JSON);
  }),
  toYamlPretty: func(["any"], function (value) {
    return encode(this, value, PRETTY, () => "");
  }),
  fromYaml: decoder("map"),
  fromYamlArray: decoder("slice"),
};
