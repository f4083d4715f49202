// Allreduce sums a number over all members of a gang, over TCP. It knows only
// the four variables that PyTorch's env:// rendezvous reads, all set by Muster.
package main

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"
)

// patience bounds the rendezvous, and each step.
const patience = 2 * time.Minute

func main() {
	steps := flag.Int("steps", 3, "how many sums to compute")
	pause := flag.Duration("pause", time.Second, "the time between two steps")
	crash := flag.Int("crash-at", 0, "the step before which the last rank crashes, in the first attempt")
	flag.Parse()
	log.SetFlags(0)

	g, err := join(os.Getenv)
	if err != nil {
		log.Fatal(err)
	}
	for step := 1; step <= *steps; step++ {
		if step > 1 {
			time.Sleep(*pause)
		}
		if step == *crash && g.rank == g.size-1 && os.Getenv("MUSTER_ATTEMPT") == "0" {
			log.Fatal("crashing, as told to")
		}
		mine := int64(step * (g.rank + 1))
		sum, err := g.allReduce(mine)
		if err != nil {
			log.Fatalf("step %d: %v", step, err)
		}
		fmt.Printf("step %d: rank %d of %d gave %d, the sum is %d\n", step, g.rank, g.size, mine, sum)
	}
}

// group is a star: rank 0 has a connection to every other rank, and they have one to it.
type group struct {
	rank, size int
	peers      []net.Conn
}

func join(getenv func(string) string) (*group, error) {
	for _, name := range []string{"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"} {
		if getenv(name) == "" {
			return nil, fmt.Errorf("%s is not set: run this in a pod with the label muster.dev/gang", name)
		}
	}
	rank, badRank := strconv.Atoi(getenv("RANK"))
	size, badSize := strconv.Atoi(getenv("WORLD_SIZE"))
	if badRank != nil || badSize != nil || rank < 0 || rank >= size {
		return nil, fmt.Errorf("RANK %q is no rank in a WORLD_SIZE of %q", getenv("RANK"), getenv("WORLD_SIZE"))
	}
	g := &group{rank: rank, size: size}
	if rank == 0 {
		return g, g.accept(getenv("MASTER_ADDR"), getenv("MASTER_PORT"))
	}
	return g, g.dial(net.JoinHostPort(getenv("MASTER_ADDR"), getenv("MASTER_PORT")))
}

// accept listens on the master's address alone, so that gangs on one machine's
// network can use the same port. That address is not local behind a host port.
func (g *group) accept(host, port string) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if unresolved := new(net.DNSError); errors.Is(err, syscall.EADDRNOTAVAIL) || errors.As(err, &unresolved) {
		listener, err = net.Listen("tcp", ":"+port)
	}
	if err != nil {
		return err
	}
	defer listener.Close()
	defer time.AfterFunc(patience, func() { listener.Close() }).Stop()
	joined := map[int64]bool{0: true}
	for len(joined) < g.size {
		peer, err := listener.Accept()
		if err != nil {
			return fmt.Errorf("%d of %d ranks joined: %w", len(joined), g.size, err)
		}
		rank, err := receive(peer)
		if err != nil {
			return err
		}
		if joined[rank] || rank < 0 || rank >= int64(g.size) {
			return fmt.Errorf("%s claims rank %d, which is taken or out of range", peer.RemoteAddr(), rank)
		}
		joined[rank], g.peers = true, append(g.peers, peer)
	}
	return nil
}

// dial tries until the master listens: a gang is bound together, but its containers start one by one.
func (g *group) dial(master string) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		peer, err := net.DialTimeout("tcp", master, 5*time.Second)
		if err == nil {
			g.peers = []net.Conn{peer}
			return send(peer, int64(g.rank))
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

// allReduce gives every rank the sum of the values that all ranks pass.
func (g *group) allReduce(value int64) (int64, error) {
	if g.rank != 0 {
		if err := send(g.peers[0], value); err != nil {
			return 0, err
		}
		return receive(g.peers[0])
	}
	for _, peer := range g.peers {
		part, err := receive(peer)
		if err != nil {
			return 0, err
		}
		value += part
	}
	for _, peer := range g.peers {
		if err := send(peer, value); err != nil {
			return 0, err
		}
	}
	return value, nil
}

func send(peer net.Conn, value int64) error { return binary.Write(peer, binary.BigEndian, value) }

func receive(peer net.Conn) (value int64, err error) {
	if err = peer.SetReadDeadline(time.Now().Add(patience)); err == nil {
		err = binary.Read(peer, binary.BigEndian, &value)
	}
	return value, err
}
