package faults_test

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
	inventoryv1 "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestRotatingThePasswordFailsNoOrder(t *testing.T) {
	t.Parallel()
	t.Run("single", func(t *testing.T) {
		redis := redistest.Start(t)
		rotateInMidSale(t, redis.URL(), redis)
	})
	t.Run("sentinel", func(t *testing.T) {
		g := redistest.StartGroup(t, redistest.Binary(t), 1)
		rotateInMidSale(t, g.URL(), g.Members[0].Server, g.Members[1].Server)
	})
	t.Run("cluster", func(t *testing.T) {
		c := redistest.StartCluster(t, redistest.Binary(t), 1, 1)
		rotateInMidSale(t, c.URL(), slices.Concat(c.Shards...)...)
	})
}

// rotateInMidSale follows the steps of docs/redis.md under a crowd that never retries.
func rotateInMidSale(t *testing.T, redisURL string, nodes ...*redistest.Server) {
	setUser := func(rule string) {
		for _, node := range nodes {
			node.Do("ACL", "SETUSER", "shop", "on", "~*", "+@all", rule)
		}
	}
	file := filepath.Join(t.TempDir(), "password")
	password := func(n int) string { return fmt.Sprint("hush-", n) }
	introduce := func(n int) {
		setUser(">" + password(n))
		if err := os.WriteFile(file, []byte(password(n)+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	introduce(0)
	replica := proctest.StartReplica(t, "--redis", strings.Replace(redisURL, "://", "://shop@", 1)+"?password_file="+url.QueryEscape(file))
	api := proctest.API(t, replica.Addr())
	var orders atomic.Int64
	sale := crowd.Start(t, api, func(ctx context.Context, id string) (bool, error) {
		defer orders.Add(1)
		return crowd.Plain(api)(ctx, id)
	})
	for n := 1; n <= 3; n++ {
		introduce(n)
		replica.WaitUntil("the new password to be accepted", func() bool {
			return strings.Count(replica.Logs(), "Redis has accepted the new password") == n
		})
		setUser("<" + password(n-1))
		goal := orders.Load() + 100
		replica.WaitUntil("the sale to go on", func() bool { return orders.Load() >= goal || t.Failed() })
	}
	sale.Finish()

	// Redis keeps old logins, so only new connections show that the last password is in use.
	for _, node := range nodes {
		node.Do("CLIENT", "KILL", "USER", "shop")
	}
	replica.WaitUntil("a call on a new connection", func() bool {
		_, err := api.GetSold(t.Context(), &inventoryv1.GetSoldRequest{Sku: crowd.SKU})
		return err == nil
	})
	if strings.Contains(replica.Logs(), "hush") {
		t.Error("the log shows a password")
	}
}
