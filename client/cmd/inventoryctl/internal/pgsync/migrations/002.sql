-- A table with no key takes no UPDATE or DELETE once a publication includes it.
ALTER TABLE inventory.seats REPLICA IDENTITY FULL;
ALTER TABLE inventory.reader REPLICA IDENTITY FULL;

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

-- These say which database the reader's name belongs to, so that a copy of it takes another.
ALTER TABLE inventory.reader
    ADD COLUMN database     text,
    ADD COLUMN server_start timestamptz,
    ADD COLUMN addresses    text[] NOT NULL DEFAULT '{}';

ALTER TABLE inventory.catalogs
    ADD COLUMN archive_time  timestamptz,
    ADD COLUMN delete_time   timestamptz,
    ADD COLUMN deleted_by    text,
    ADD COLUMN delete_reason text,
    ADD COLUMN missed_events bigint NOT NULL DEFAULT 0,
    ADD COLUMN abandoned     boolean NOT NULL DEFAULT false,
    ADD COLUMN lost_events   bigint NOT NULL DEFAULT 0;

-- Each running sync says which catalogs it follows.
CREATE TABLE inventory.instances (
    id       text PRIMARY KEY,
    seen     timestamptz NOT NULL,
    catalogs text[] NOT NULL
);

-- A generation is one copy from ReadCopy: a base, and the changes after it.
CREATE TABLE inventory.backups (
    generation     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    catalog        text COLLATE "C" NOT NULL REFERENCES inventory.catalogs ON UPDATE CASCADE ON DELETE CASCADE,
    -- A generation is ready once it is whole and has every event of those before it.
    ready          boolean NOT NULL DEFAULT false,
    -- This is ReadCopy's cursor. It is NULL once the generation has ended.
    cursor         text DEFAULT '',
    -- This is the catalog's copy_position if nothing is left to read, and otherwise -1.
    position       bigint NOT NULL DEFAULT -1,
    format         integer NOT NULL DEFAULT 0,
    parts          bigint NOT NULL DEFAULT 0,
    bytes          bigint NOT NULL DEFAULT 0,
    -- These are the catalog's size as ReadCopy gave it last, and the largest while the base was read.
    size           bigint NOT NULL DEFAULT 0,
    base_size      bigint NOT NULL DEFAULT 0,
    -- The next three describe the first whole piece, and the three after them the last.
    base_bytes     bigint NOT NULL DEFAULT 0,
    first_sequence bigint NOT NULL DEFAULT 0,
    first_time     timestamptz,
    sequence       bigint NOT NULL DEFAULT 0,
    event_cursor   text NOT NULL DEFAULT '',
    time           timestamptz
);
CREATE INDEX ON inventory.backups (catalog, generation);
CREATE UNIQUE INDEX ON inventory.backups (catalog) WHERE NOT ready;

-- A part is one ReadCopyResponse, compressed with zstd. checksum is the SHA-256 of data.
CREATE TABLE inventory.backup_parts (
    generation     bigint NOT NULL REFERENCES inventory.backups ON DELETE CASCADE,
    part           bigint NOT NULL,
    bytes_before   bigint NOT NULL,
    -- These describe the part's first whole piece, if it has one.
    first_sequence bigint,
    first_time     timestamptz,
    checksum       bytea NOT NULL,
    data           bytea NOT NULL,
    PRIMARY KEY (generation, part)
);
ALTER TABLE inventory.backup_parts ALTER COLUMN data SET STORAGE EXTERNAL;
