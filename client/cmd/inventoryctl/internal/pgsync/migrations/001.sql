-- Ids and SKUs have the collation "C": it is the service's byte order, and the fastest to index.
-- There are no foreign keys, because checking them would cost more than the writing.

-- The name under which this database reads every ledger. It is random so that two
-- databases never share one, which would let the faster have events pruned from under the slower.
CREATE TABLE inventory.reader (name text NOT NULL);
INSERT INTO inventory.reader VALUES ('sync-' || left(gen_random_uuid()::text, 8));

CREATE TABLE inventory.catalogs (
    catalog  text COLLATE "C" PRIMARY KEY,
    sequence bigint NOT NULL DEFAULT 0,
    cursor   text NOT NULL DEFAULT '',
    archived boolean NOT NULL DEFAULT false
);

CREATE TABLE inventory.events (
    catalog        text COLLATE "C" NOT NULL,
    sequence       bigint NOT NULL,
    time           timestamptz NOT NULL,
    kind           text NOT NULL,
    reservation_id text COLLATE "C",
    sku            text COLLATE "C",
    detail         jsonb,
    PRIMARY KEY (catalog, sequence)
);
-- For a day's returns, say. Holds and sales, which are nearly all events, are found by time in the tables below.
CREATE INDEX ON inventory.events (time) WHERE kind NOT IN ('held', 'confirmed', 'sold');

-- An id can be used again once it has been pruned, so the key has the time too.
CREATE TABLE inventory.reservations (
    catalog        text COLLATE "C" NOT NULL,
    reservation_id text COLLATE "C" NOT NULL,
    create_time    timestamptz NOT NULL,
    state          text NOT NULL,
    buyer_id       text COLLATE "C",
    expire_time    timestamptz,
    sold_time      timestamptz,
    update_time    timestamptz NOT NULL,
    metadata       jsonb NOT NULL,
    PRIMARY KEY (reservation_id, catalog, create_time)
);
CREATE INDEX ON inventory.reservations (buyer_id) WHERE buyer_id IS NOT NULL;
CREATE INDEX ON inventory.reservations (sold_time) WHERE sold_time IS NOT NULL;

-- With the time first in the key, new rows go to the end of the index, not all over it.
CREATE TABLE inventory.lines (
    catalog        text COLLATE "C" NOT NULL,
    reservation_id text COLLATE "C" NOT NULL,
    create_time    timestamptz NOT NULL,
    line           integer NOT NULL,
    sku            text COLLATE "C" NOT NULL,
    quantity       bigint NOT NULL,
    returned       bigint NOT NULL,
    shipped        bigint NOT NULL,
    alternatives   text[],
    split          boolean NOT NULL,
    PRIMARY KEY (create_time, reservation_id, catalog, line)
);
CREATE INDEX ON inventory.lines (sku);

CREATE TABLE inventory.seats (
    catalog        text COLLATE "C" NOT NULL,
    reservation_id text COLLATE "C" NOT NULL,
    create_time    timestamptz NOT NULL,
    sku            text COLLATE "C" NOT NULL,
    row_name       text COLLATE "C" NOT NULL,
    number         integer NOT NULL,
    returned       boolean NOT NULL
);
CREATE INDEX ON inventory.seats (create_time, reservation_id);
CREATE INDEX ON inventory.seats (sku, row_name, number);

CREATE TABLE inventory.stock (
    catalog         text COLLATE "C" NOT NULL,
    sku             text COLLATE "C" NOT NULL,
    total           bigint NOT NULL,
    available       bigint NOT NULL,
    held            bigint NOT NULL,
    sold            bigint NOT NULL,
    shortfall       bigint NOT NULL,
    waiting         bigint NOT NULL,
    shipped         bigint NOT NULL,
    on_hand         bigint NOT NULL,
    per_buyer_limit bigint NOT NULL,
    open_time       timestamptz,
    close_time      timestamptz,
    paused          boolean NOT NULL,
    seated          boolean NOT NULL,
    draws_from      jsonb NOT NULL,
    PRIMARY KEY (catalog, sku)
);
