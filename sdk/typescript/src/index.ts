export { status as Code } from "@grpc/grpc-js";
export type { Api, CallOptions } from "./api.js";
export type { Catalog, Order } from "./catalog.js";
export { Client, type ClientOptions } from "./client.js";
export { FailureError, RefusalError, UnknownOutcomeError } from "./errors.js";
/** Every message and enum of the API. Some have the names of globals, such as `Error` and `Event`. */
export * as pb from "./gen/inventory/v1/inventory.js";
export { ErrorReason, EventKind, Outcome, type Reservation, State } from "./gen/inventory/v1/inventory.js";
