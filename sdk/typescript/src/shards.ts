const EVERY_CATALOG = "*";
const MAX_CATALOGS = 100_000;

/** Remembers which catalogs may share a batch. A batch waits for its slowest shard, so only those of one shard do. */
export class Shards {
  readonly #queues = new Map<string, string>();
  #isOneShard = false;

  /** Names the queue for an attempt. A retry uses its catalog's own, in case another catalog caused the failure. */
  queue(catalog: string, isFirst: boolean): string {
    const shared = this.#isOneShard ? EVERY_CATALOG : this.#queues.get(catalog);
    return (isFirst && shared) || `catalog ${catalog}`;
  }

  /** Records the shard that an answer named. If it named none, the catalogs go back to their own queues. */
  learn(requests: { catalog: string }[], shard: string): void {
    this.#isOneShard = shard === EVERY_CATALOG;
    if (this.#isOneShard || this.#queues.size >= MAX_CATALOGS) this.#queues.clear();
    if (this.#isOneShard) return;
    const queue = `shard ${shard}`;
    for (const { catalog } of requests) {
      if (shard) this.#queues.set(catalog, queue);
      else this.#queues.delete(catalog);
    }
  }
}
