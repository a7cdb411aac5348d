import { type Client, FailureError, pb, RefusalError, type Reservation, UnknownOutcomeError } from "inventoryd";
import type { Action, Result } from "./protocol.js";

export async function runSteps(client: Client, steps: Action[][]): Promise<Result[][]> {
  const results: Result[][] = [];
  for (const step of steps) results.push(await Promise.all(step.map((action) => act(client, action).catch(describe))));
  return results;
}

async function act(client: Client, { reserve, confirm, call }: Action): Promise<Result> {
  if (reserve) {
    const { catalog, id, buyer, holdMs, ...rest } = reserve;
    const hold = holdMs ? { seconds: Math.floor(holdMs / 1_000), nanos: (holdMs % 1_000) * 1_000_000 } : undefined;
    return ok(await client.catalog(catalog).reserve({ ...rest, reservationId: id, buyerId: buyer, hold }));
  }
  if (confirm) return ok(await client.catalog(confirm.catalog).confirm(confirm.id));

  const found = Object.entries(pb.InventoryServiceDefinition.methods).find(([, { name }]) => name === call?.method);
  if (!found) throw new Error(`there is no method ${call?.method}`);
  const [name, { requestType, responseType }] = found;
  const request = requestType.decode(Buffer.from(call?.request ?? "", "base64"));
  const response = await Reflect.get(client.api, name)(request);
  return { kind: "ok", response: Buffer.from(responseType.encode(response).finish()).toString("base64") };
}

function ok({ reservationId, state }: Reservation): Result {
  return { kind: "ok", id: reservationId, state: pb.stateToNumber(state) };
}

export function describe(error: unknown): Result {
  const message = String(error);
  if (error instanceof RefusalError) {
    const outcome = pb.outcomeToNumber(error.outcome);
    return { kind: "refused", message, id: error.id, outcome, available: error.refusal?.available };
  }
  if (error instanceof FailureError) {
    const reason = pb.errorReasonToNumber(error.reason);
    return { kind: "failed", message, code: error.code, reason, state: pb.stateToNumber(error.state) };
  }
  return error instanceof UnknownOutcomeError
    ? { kind: "unknown", message, id: error.id }
    : { kind: "crashed", message };
}
