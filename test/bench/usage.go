package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/test/cluster/process"
)

// cpuTimes is the processor time of each server so far. It is zero where there is no /proc.
type cpuTimes struct{ apiServer, etcd, manager, scheduler, bundled, muster time.Duration }

func (r *rig) cpuTimes() cpuTimes {
	times := cpuTimes{apiServer: cpuTime(r.APIServer), etcd: cpuTime(r.Etcd), manager: cpuTime(r.ControllerManager), scheduler: cpuTime(r.Scheduler)}
	if r.Muster != nil {
		times.bundled = cpuTime(r.MusterScheduler)
		for _, replica := range r.Muster.Replicas {
			times.muster += cpuTime(replica.Daemon)
		}
	}
	return times
}

func (t cpuTimes) since(before cpuTimes) string {
	return fmt.Sprintf("API server %.1fs, etcd %.1fs, manager %.1fs, scheduler %.1fs, bundled %.1fs, Muster %.1fs",
		(t.apiServer - before.apiServer).Seconds(), (t.etcd - before.etcd).Seconds(), (t.manager - before.manager).Seconds(),
		(t.scheduler - before.scheduler).Seconds(), (t.bundled - before.bundled).Seconds(), (t.muster - before.muster).Seconds())
}

func cpuTime(server *process.Daemon) time.Duration {
	const userTicks, systemTicks, tick = 13, 14, 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", server.Child().PID()))
	if err != nil {
		return 0
	}
	fields := strings.Fields(string(stat))
	user, _ := strconv.Atoi(fields[userTicks])
	system, _ := strconv.Atoi(fields[systemTicks])
	return time.Duration(user+system) * tick
}

// settle waits until the servers have worked off what came before, or for half a minute.
func (r *rig) settle() {
	const period, quiet = 500 * time.Millisecond, 60 * time.Millisecond
	busy := func() time.Duration { t := r.cpuTimes(); return t.apiServer + t.scheduler + t.bundled + t.muster }
	for range 60 {
		before := busy()
		if time.Sleep(period); busy()-before < quiet {
			return
		}
	}
}
