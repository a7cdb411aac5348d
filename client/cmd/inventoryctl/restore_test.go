package main

import (
	"bufio"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/client/cmd/inventoryctl/internal/backup"
	"github.com/inventoryd/inventoryd/server/servertest"
)

// backedUp returns a catalog with two SKUs, a backup of it, and a console for its server.
func backedUp(t *testing.T) (_ *client.Catalog, file string, _ *console) {
	t.Helper()
	server := servertest.Start(t)
	shop := server.Client().Catalog("shop")
	s := &console{globals: globals{Addr: []string{server.Addr()}, Catalog: new("shop"), Timeout: time.Minute}, out: bufio.NewWriter(io.Discard)}
	t.Cleanup(func() { _ = s.close() })
	file = filepath.Join(t.TempDir(), "shop.backup")
	_, _, first := shop.InitStock(t.Context(), "mug", 5)
	_, _, second := shop.InitStock(t.Context(), "mistake", 5)
	if err := errors.Join(first, second, (&backupCmd{File: file}).Run(t.Context(), s)); err != nil {
		t.Fatal(err)
	}
	return shop, file, s
}

func buyMug(t *testing.T, shop *client.Catalog) error {
	t.Helper()
	_, err := shop.Reserve(t.Context(), client.Order{Items: []client.Item{{SKU: "mug", Quantity: 1}}})
	return err
}

// Redis may have come back from a snapshot that is later than the backup, and still lack orders.
func TestKeepFrozenFreezesACatalogThatHasAllOfTheCopy(t *testing.T) {
	t.Parallel()
	shop, file, s := backedUp(t)
	if err := errors.Join((&restoreCmd{From: file}).Run(t.Context(), s), buyMug(t, shop)); err != nil {
		t.Fatalf("without the flag: %v", err)
	}
	for range 2 {
		if err := (&restoreCmd{From: file, KeepFrozen: true}).Run(t.Context(), s); err != nil {
			t.Fatal(err)
		}
		if err := buyMug(t, shop); !errors.Is(err, client.ErrFrozen) {
			t.Fatalf("an order got %v", err)
		}
	}
}

// sync reports the undone events as missing. The advice for a loss would bring the mistake back.
func TestRestoreToAnEarlierPointAsksForAThaw(t *testing.T) {
	t.Parallel()
	shop, file, s := backedUp(t)
	source, err := backup.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	goBack := &restoreCmd{From: file, Until: untilValue{backup.Until{Sequence: new(int64(1))}}, consent: consent{Yes: true}}
	if err := goBack.Run(t.Context(), s); exitCodeOf(err) != exitCheckFailed {
		t.Fatalf("a restore that leaves a SKU out: %v", err)
	}
	_, reported := shop.FreezeIfLost(t.Context(), source.Summary().Cursor, "a reader has later events")
	now, err := shop.CheckCursor(t.Context(), "")
	if err := errors.Join(reported, err); err != nil {
		t.Fatal(err)
	}
	freeze := now.GetCatalog().GetFreeze()
	if step := nextStep(freeze); freeze.GetMissingEvents() != 1 || !strings.Contains(step, "inventoryctl thaw") || strings.Contains(step, "lost data") {
		t.Errorf("the step for %v is %q", freeze, step)
	}
}
