// The little that the client must know about an RPC and that the proto cannot say. Most RPCs need no entry.

import type { InventoryServiceDefinition, ReserveRequest } from "./gen/inventory/v1/inventory.js";

export type Methods = InventoryServiceDefinition["methods"];
export type RequestOf<Name extends keyof Methods> = ReturnType<Methods[Name]["requestType"]["decode"]>;
export type ResponseOf<Name extends keyof Methods> = ReturnType<Methods[Name]["responseType"]["decode"]>;

export interface Traits<Request, Response> {
  /** Returns the orders in a request, which a retry must mark. */
  orders?(request: Request): ReserveRequest[];
  /** The response has errors, whose `notApplied` covers earlier attempts only if a header marks the retry. */
  markedByHeader?: true;
  /** Says whether the call's time grows with the store, so that no timeout fits it. */
  untimed?(request: Request): boolean;
  /** Says whether the stream has broken if it ends, even with OK. */
  endless?(request: Request): boolean;
  /** Changes the request so that a new stream starts after this message. */
  advance?(request: Request, message: Response): void;
}

const always = () => true;

export const TRAITS: { [Name in keyof Methods]?: Traits<RequestOf<Name>, ResponseOf<Name>> } = {
  reserve: { orders: (order) => [order] },
  batchReserve: { orders: ({ requests }) => requests },
  batchConfirm: { markedByHeader: true },
  audit: { untimed: always },
  deleteCatalog: { untimed: always },
  listCatalogs: { untimed: always },
  readCopy: { untimed: always },
  writeCopy: { untimed: always },
  finishRestore: { untimed: always },
  setRules: { untimed: ({ prefix }) => prefix !== undefined },
  watchStock: { endless: always },
  watchSeats: { endless: always },
  readEvents: {
    endless: ({ follow, untilSequence }) => follow && !untilSequence,
    advance(request, message) {
      const cursor = message.cursor || message.events.at(-1)?.cursor;
      if (cursor) Object.assign(request, { cursor, fromEnd: false, afterSequence: 0 });
    },
  },
};
