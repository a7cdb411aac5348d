package conn_test

import (
	"testing"

	"github.com/inventoryd/inventoryd/internal/testing/proctest"
)

// The tests mostly wait for Sentinels and Clusters to form and to detect failures.
func TestMain(m *testing.M) { proctest.RunInParallel(m, 6) }
