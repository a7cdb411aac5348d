// Puts the installed package under the conformance suite. See sdk/CONFORMANCE.md.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Client } from "inventoryd";
import type { Command, Reply, Settings } from "./protocol.js";
import { sell } from "./sale.js";
import { describe, runSteps } from "./steps.js";

function connect({ addresses, caFile, certFile, keyFile, ...options }: Settings): Client {
  const [ca, cert, key] = [caFile, certFile, keyFile].map((file) => (file ? readFileSync(file) : undefined));
  return new Client(addresses ?? [], { ...options, tls: ca && { ca, cert, key } });
}

async function run({ client: settings, steps, sale, ledger, watch }: Command, say: (reply: Reply) => void) {
  const client = connect(settings);
  try {
    if (sale) return await sell(client, settings.addresses?.[0] ?? "", sale);
    if (ledger) {
      const { catalog, ...query } = ledger;
      for await (const { sequence, reason } of client.catalog(catalog).events(query)) {
        say({ sequence });
        if (reason === "stop") break;
      }
      return {};
    }
    if (watch) {
      for await (const { stocks } of client.catalog(watch.catalog).watchStock({ skus: [watch.sku] })) {
        for (const { total } of stocks) say({ total });
        if (stocks.some(({ total }) => total === watch.untilTotal)) break;
      }
      return {};
    }
    return { results: await runSteps(client, steps ?? []) };
  } finally {
    client.close();
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const command: Command = JSON.parse(line);
  const say = (reply: Reply) => console.log(JSON.stringify({ tag: command.tag, ...reply }));
  run(command, say).then(
    (last) => say({ ...last, done: true }),
    (error) => say({ error: describe(error), done: true }),
  );
}
process.exit();
