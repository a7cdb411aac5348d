package local

import (
	"fmt"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
)

const (
	// memoryPercent leaves room for a rewrite, whose fork can double Redis's memory, and for inventoryd.
	memoryPercent = 40
	// maxDiskReserve is kept for paying and releasing the holds that exist.
	maxDiskReserve = 64 << 20
)

// defaultMemory returns Redis's part of the machine's memory, or of the container's if that is less.
func defaultMemory() (int64, error) {
	limit, err := memlimit.FromSystem()
	if err != nil {
		return 0, fmt.Errorf("cannot tell this machine's memory (%w): give --redis-memory", err)
	}
	if container, err := memlimit.FromCgroup(); err == nil {
		limit = min(limit, container)
	}
	return int64(limit / 100 * memoryPercent), nil
}

// A disk is the space on the data directory's file system, in bytes.
type disk struct{ free, reserve int64 }

func (d *dataDir) disk() (disk, error) {
	var stat syscall.Statfs_t
	err := syscall.Fstatfs(int(d.owner.Fd()), &stat)
	if stat.Blocks == 0 {
		return disk{free: 1 << 62}, err // This file system does not report its size.
	}
	block := uint64(stat.Bsize)
	return disk{free: int64(stat.Bavail * block), reserve: min(maxDiskReserve, int64(stat.Blocks*block/8))}, err
}

// low means that nothing new may be stored.
func (d disk) low() bool { return d.free < d.reserve }

// full means that the next write could fail, at which Redis exits.
func (d disk) full() bool { return d.free < d.reserve/8 }

func (d disk) fitsRewrite(usedMemory int64) bool { return d.free > d.reserve+usedMemory }

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
