const listeners = new WeakMap<AbortSignal, Set<() => void>>();

const nothing = () => {};

/**
 * Calls the listener when the signal aborts, and returns a function that removes it.
 *
 * Thousands of calls may share a signal. With addEventListener, each would search a list of all the others, and Node
 * would warn of a leak.
 */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (!signal) return nothing;
  const waiting = listeners.get(signal) ?? listenTo(signal);
  waiting.add(listener);
  return () => waiting.delete(listener);
}

function listenTo(signal: AbortSignal): Set<() => void> {
  const waiting = new Set<() => void>();
  listeners.set(signal, waiting);
  signal.addEventListener("abort", () => {
    for (const listener of waiting) listener();
  });
  return waiting;
}
