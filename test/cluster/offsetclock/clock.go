// Package offsetclock is a clock that runs ahead of real time by an offset in
// a file. The file is mapped into memory, so a change shows in every process at once.
package offsetclock

import (
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
)

// resolution is how late a timer may fire.
const resolution = 10 * time.Millisecond

// Offset is the shared distance from real time.
type Offset struct{ nanoseconds *atomic.Int64 }

// Open maps the file at path for the life of the process, and creates it if need be.
func Open(path string) (Offset, error) {
	const size = 8
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return Offset{}, err
	}
	defer file.Close()
	if err := file.Truncate(size); err != nil {
		return Offset{}, err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return Offset{}, err
	}
	return Offset{(*atomic.Int64)(unsafe.Pointer(&memory[0]))}, nil
}

// Add moves the clock.
func (o Offset) Add(d time.Duration) { o.nanoseconds.Add(int64(d)) }

// Get is how far the clock is ahead.
func (o Offset) Get() time.Duration { return time.Duration(o.nanoseconds.Load()) }

// Clock follows the offset for the life of the process. Its timers fire when the offset passes them.
func (o Offset) Clock() clock.WithTickerAndDelayedExecution {
	c := &follower{FakeClock: clocktesting.NewFakeClock(time.Now().Add(o.Get())), offset: o}
	go func() {
		for range time.Tick(resolution) {
			c.catchUp()
		}
	}()
	return c
}

type follower struct {
	*clocktesting.FakeClock
	offset Offset
	mu     sync.Mutex
}

func (c *follower) catchUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.SetTime(time.Now().Add(c.offset.Get()))
}

// Now catches up first, so that a timer set for a time computed from it is not early.
func (c *follower) Now() time.Time {
	c.catchUp()
	return c.FakeClock.Now()
}

func (c *follower) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func (c *follower) Sleep(d time.Duration) { <-c.After(d) }

// AfterFunc runs f in a goroutine of its own, as real time does. FakeClock would call it under its lock.
func (c *follower) AfterFunc(d time.Duration, f func()) clock.Timer {
	return c.FakeClock.AfterFunc(d, func() { go f() })
}
