package proctest

import (
	"math/rand/v2"
	"net"
	"strconv"
)

// FreeAddr returns a loopback address that stays this test's, also while its
// server restarts. The port lies below those that outgoing connections use. The test
// holds the UDP port of the same number, which tells other test processes that it is taken.
func FreeAddr(t TB) string {
	t.Helper()
	const first, count = 10_000, 10_000
	for range 1000 {
		addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(first+rand.N(count)))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		if listener, err := net.Listen("tcp", addr); err == nil {
			listener.Close()
			return addr
		}
	}
	t.Fatalf("no free loopback port")
	return ""
}
