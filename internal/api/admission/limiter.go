package admission

import (
	"hash/maphash"
	"sync/atomic"
)

// Limits bounds what is in progress at once. One catalog may have half of each,
// which leaves room for a quiet catalog beside a hot one.
type Limits struct {
	// Count bounds the calls.
	Count int64
	// Bytes bounds the memory of large requests, as read and decoded.
	Bytes int64
}

// smallRequest is the most memory that a request takes without counting against
// Limits.Bytes, so that a flood of large requests never shuts out ordinary ones.
const smallRequest = 8 << 10

var seed = maphash.MakeSeed()

type usage struct{ count, bytes atomic.Int64 }

// add counts a call and its bytes, and reports whether that is within some limits.
func (u *usage) add(count, bytes int64, limits Limits) bool {
	countFits := u.count.Add(count) <= limits.Count
	return (bytes == 0 || u.bytes.Add(bytes) <= limits.Bytes) && countFits
}

// limiter counts the calls that are in progress.
type limiter struct {
	limits Limits
	total  usage
	// catalogs counts by hash, which needs no lock and no clean-up. Two catalogs
	// that collide merely share a half.
	catalogs [4096]usage
}

// permit is what a limiter has counted for one call. The zero value is none.
type permit struct {
	limiter *limiter
	catalog *usage
	bytes   int64
}

// acquire counts a call, unless that would pass a limit.
func (l *limiter) acquire(catalog []byte, bytes int) (permit, bool) {
	p := permit{limiter: l, catalog: &l.catalogs[maphash.Bytes(seed, catalog)%uint64(len(l.catalogs))]}
	if bytes > smallRequest {
		p.bytes = int64(bytes)
	}
	catalogFits := p.catalog.add(1, p.bytes, Limits{Count: l.limits.Count / 2, Bytes: l.limits.Bytes / 2})
	if l.total.add(1, p.bytes, l.limits) && catalogFits {
		return p, true
	}
	p.release()
	return p, false
}

func (p *permit) release() {
	if p.limiter != nil {
		p.catalog.add(-1, -p.bytes, Limits{})
		p.limiter.total.add(-1, -p.bytes, Limits{})
	}
	*p = permit{}
}
