package io.github.inventoryd;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * Knows which catalogs may share a batch. A batch waits for its slowest Redis shard, so a catalog
 * is batched alone until an answer names its shard.
 */
final class Shards {
  /** The catalogs of one shard, or one catalog. The other name is empty. */
  record Group(String shard, String catalog) {}

  private static final Group EVERY_CATALOG = new Group("*", "");
  private static final int MAX_KNOWN = 100_000;

  private final Map<String, Group> known = new ConcurrentHashMap<>();
  private volatile boolean onlyOne;

  static Group alone(String catalog) {
    return new Group("", catalog);
  }

  Group groupOf(String catalog) {
    Group group = onlyOne ? EVERY_CATALOG : known.get(catalog);
    return group == null ? alone(catalog) : group;
  }

  /** Records the shard that an answer named. It is empty if the catalogs are on several. */
  void note(String shard, Stream<String> catalogs) {
    onlyOne = shard.equals(EVERY_CATALOG.shard());
    if (shard.isEmpty()) {
      catalogs.forEach(known::remove);
    } else if (!onlyOne) {
      if (known.size() >= MAX_KNOWN) {
        known.clear();
      }
      var group = new Group(shard, "");
      catalogs.forEach(catalog -> known.put(catalog, group));
    }
  }
}
