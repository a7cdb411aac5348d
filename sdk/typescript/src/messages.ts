// Checks and encodes the caller's requests.

import { BinaryWriter } from "@bufbuild/protobuf/wire";
import { FailureError } from "./errors.js";
import { Failure } from "./failure.js";
import type { DeepPartial, MessageFns } from "./gen/inventory/v1/inventory.js";

export const MAX_REQUEST_BYTES = 4 << 20;

/** The plain writer would send "false" as true, and any object as the same text, "[object Object]". */
class StrictWriter extends BinaryWriter {
  override bool(value: boolean): this {
    if (typeof value !== "boolean") throw new TypeError(`a boolean field has a value of type ${typeof value}`);
    return super.bool(value);
  }

  override string(value: string): this {
    if (typeof value !== "string") throw new TypeError(`a string field has a value of type ${typeof value}`);
    return super.string(value);
  }
}

/** Reusing the writer saves growing a buffer for each message. */
let writer = new StrictWriter();

export function encode<T>(type: MessageFns<T>, message: T): Buffer {
  try {
    const bytes = type.encode(message, writer).finish();
    if (bytes.length > MAX_REQUEST_BYTES) writer = new StrictWriter();
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  } catch (error) {
    writer = new StrictWriter(); // The old one holds half a message.
    throw error;
  }
}

/**
 * Returns a complete copy of a request, so that the caller may change the original, and its size when encoded.
 * A request that cannot be sent fails here, alone, and not later with its whole batch.
 */
export function prepare<T>(type: MessageFns<T>, given: DeepPartial<NoInfer<T>>): { request: T; bytes: number } {
  try {
    const request = type.fromPartial(given);
    const fault = findFault(given, request);
    if (fault) throw new TypeError(`request${fault}`);
    const bytes = encode(type, request).length;
    if (bytes > MAX_REQUEST_BYTES) throw new RangeError(`a request may have ${MAX_REQUEST_BYTES} bytes, not ${bytes}`);
    return { request, bytes };
  } catch (error) {
    throw new FailureError(Failure.invalid(error instanceof Error ? error.message : String(error)));
  }
}

/**
 * Names the first part of a value that its message would lose or alter. Without types, a misspelt `hold` or one given
 * as a number would otherwise turn a hold into a sale.
 */
function findFault(given: unknown, copy: unknown): string | undefined {
  if (given === undefined || given === null) return undefined;
  if (copy === undefined) return " is not a field";
  if (typeof given !== typeof copy) return ` must be of type ${typeof copy}, not ${typeof given}`;
  // UTF-8 has no lone surrogates, so two such ids would become the same.
  if (typeof given === "string") return given.isWellFormed() ? undefined : " is not valid Unicode";
  if (typeof given === "number" && Math.abs(given) > Number.MAX_SAFE_INTEGER) return " is too large to be exact";
  if (typeof given !== "object") return undefined;
  if (given === copy) return undefined; // It is a date or bytes, or else the writer refuses it.
  if (given instanceof Map || given instanceof Date) return " must be a plain object";
  for (const key of Object.keys(given)) {
    const kept = Object.hasOwn(copy as object, key) ? Reflect.get(copy as object, key) : undefined;
    const fault = findFault(Reflect.get(given, key), kept);
    if (fault) return `.${key}${fault}`;
  }
  return undefined;
}
