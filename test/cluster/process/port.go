package process

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// claims keeps the sockets of Claim from the garbage collector, which would close them.
var claims struct {
	sync.Mutex
	held []io.Closer
}

// Claim picks a number in [from, to) that no other local cluster has under that
// name, and that usable accepts. The claim is an abstract socket, so it lasts
// exactly as long as this process.
func Claim(name string, from, to int, usable func(int) bool) (int, error) {
	for _, i := range rand.Perm(to - from) {
		lock, err := net.Listen("unix", "@muster-cluster-"+name+"-"+strconv.Itoa(from+i))
		if err != nil {
			continue
		}
		if !usable(from + i) {
			lock.Close()
			continue
		}
		claims.Lock()
		claims.held = append(claims.held, lock)
		claims.Unlock()
		return from + i, nil
	}
	return 0, errors.New("no " + name + " is free")
}

// FreePorts fills in ports that stay free while their server restarts: they lie
// below the ephemeral range, so no outgoing connection takes one, and below Muster's host ports.
func FreePorts(ports ...*int) (err error) {
	for _, port := range ports {
		*port, err = Claim("port", 11000, 20000, func(port int) bool {
			listener, err := net.Listen("tcp", Address("127.0.0.1", port))
			return err == nil && listener.Close() == nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Address joins a host and a port.
func Address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }
