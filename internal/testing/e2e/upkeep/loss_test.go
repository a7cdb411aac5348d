package upkeep_test

import (
	"strings"
	"testing"

	"github.com/inventoryd/inventoryd/internal/store/format"
	"github.com/inventoryd/inventoryd/internal/testing/e2e/crowd"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/wire"
	pb "github.com/inventoryd/inventoryd/proto/inventory/v1"
)

func TestRedisComesBackEmptyAndNobodyCalls(t *testing.T) {
	catalogs := proctest.Sized(t, []string{"a", "b"}, strings.Split("abcdefghijklmnopqrstuvwxyz", ""))
	for name, stop := range map[string]func(*shop){
		"the replica is killed later": func(s *shop) {
			for _, catalog := range catalogs {
				s.replica.WaitUntil("the freeze in Redis", func() bool { return s.redis.Do("EXISTS", format.KeyMeta.Of(catalog)) == int64(1) })
			}
			s.replica.Kill()
		},
		"the replica is stopped at once": func(s *shop) { s.replica.Terminate() },
	} {
		t.Run(name, func(t *testing.T) {
			s := openShop(t)
			for _, catalog := range catalogs {
				crowd.Stock(t, s, catalog, 1)
				must(s.Reserve(t.Context(), crowd.Order(catalog, "first")))
			}
			s.redis.LoseData(nil)
			stop(s)

			s = s.another()
			for _, catalog := range catalogs {
				crowd.Stock(t, s, catalog, 1)
				if got, err := s.Reserve(t.Context(), crowd.Order(catalog, "second")); wire.Reason(err) != pb.ErrorReason_ERROR_REASON_CATALOG_FROZEN {
					t.Errorf("the unit of catalog %s was sold already, and a second order got %v, %v", catalog, got, err)
				}
			}
		})
	}
}
