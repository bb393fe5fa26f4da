import { reveal } from "@longshore/core";
import { isRecord } from "@longshore/core/internal";
import type { KindRef } from "../cluster.js";
import { kindKey } from "./identity.js";

/**
 * The decoded values of a Secret, by key. As on the server, `stringData` overrides `data`. An object of any
 * other kind has none.
 */
export function secretData(
  object: KindRef & { data?: unknown; stringData?: unknown },
): Map<string, Uint8Array> {
  if (kindKey(object) !== "Secret") return new Map();
  const decode = (field: unknown, encoding: BufferEncoding) =>
    Object.entries(isRecord(field) ? field : {}).flatMap(([key, item]) => {
      const value = reveal(item);
      const isScalar = typeof value === "string" || typeof value === "number" || typeof value === "bigint";
      return isScalar ? [[key, Buffer.from(String(value), encoding)] as const] : [];
    });
  return new Map([...decode(object.data, "base64"), ...decode(object.stringData, "utf8")]);
}
