-- The defaults are only for the rows that exist. Without them, a copy of sync that still runs
-- with schema 1 fails, and does not write rows that lack the new values.
ALTER TABLE inventory.reservations
    ADD COLUMN from_hold text COLLATE "C",
    ADD COLUMN override  boolean NOT NULL DEFAULT false;
ALTER TABLE inventory.reservations ALTER COLUMN override DROP DEFAULT;
CREATE INDEX ON inventory.reservations (from_hold) WHERE from_hold IS NOT NULL;

ALTER TABLE inventory.stock
    ADD COLUMN min_per_order bigint NOT NULL DEFAULT 0,
    ADD COLUMN max_per_order bigint NOT NULL DEFAULT 0;
ALTER TABLE inventory.stock
    ALTER COLUMN min_per_order DROP DEFAULT,
    ALTER COLUMN max_per_order DROP DEFAULT;

-- A waiter who named a seat by its label has no number for it.
ALTER TABLE inventory.seats
    ADD COLUMN hall  text COLLATE "C",
    ADD COLUMN label text COLLATE "C",
    ALTER COLUMN number DROP NOT NULL;

-- A seat is in its own SKU, unless schema 1 was kept in use with a server that has seated pools.
UPDATE inventory.seats s SET hall = coalesce((
    SELECT pool.sku
    FROM inventory.stock own, jsonb_object_keys(own.draws_from) AS name, inventory.stock pool
    WHERE (own.catalog, own.sku) = (s.catalog, s.sku) AND (pool.catalog, pool.sku) = (s.catalog, name) AND pool.seated
), s.sku);
CREATE INDEX ON inventory.seats (hall, row_name, number);
