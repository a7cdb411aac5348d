// The JSON lines of internal/testing/e2e/interop/protocol, which describes each field.

export interface Command {
  tag: number;
  client: Settings;
  steps?: Action[][];
  sale?: Sale;
  ledger?: { catalog: string; cursor?: string; follow?: boolean; fromEnd?: boolean };
  watch?: { catalog: string; sku: string; untilTotal: number };
}

export interface Settings {
  addresses: string[] | null;
  token?: string;
  caFile?: string;
  certFile?: string;
  keyFile?: string;
  attemptTimeoutMs?: number;
  retryForMs?: number;
}

export interface Action {
  reserve?: {
    catalog: string;
    id?: string;
    items: { sku: string; quantity: number; alternatives?: string[] }[];
    buyer?: string;
    holdMs?: number;
    metadata?: Record<string, string>;
    isRetry?: boolean;
  };
  confirm?: { catalog: string; id: string };
  call?: { method: string; request?: string };
}

export interface Sale {
  catalog: string;
  sku: string;
  buyers: number;
  pauseMs?: number;
  forMs?: number;
  plain?: boolean;
}

export interface Reply {
  sequence?: number;
  total?: number;
  done?: boolean;
  results?: Result[][];
  wins?: number;
  seconds?: number;
  error?: Result;
}

export interface Result {
  kind: "ok" | "refused" | "failed" | "unknown" | "crashed";
  id?: string;
  state?: number;
  response?: string;
  outcome?: number;
  available?: number;
  code?: number;
  reason?: number;
  message?: string;
}
