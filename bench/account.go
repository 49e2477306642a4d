package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/discovery"
)

// accounted times work, and logs whose CPU it took. The daemon may be nil.
func (r *rig) accounted(ctx context.Context, name string, d *daemon, work func() error) (time.Duration, error) {
	type account struct {
		name   string
		pid    int
		before time.Duration
	}
	apiServer, etcd := r.plane.Servers()
	accounts := []account{{name: "the API server", pid: apiServer.PID()}, {name: "etcd", pid: etcd.PID()}, {name: "the benchmark and its proxy", pid: os.Getpid()}}
	if d != nil {
		accounts = append(accounts, account{name: "tplsync", pid: d.PID()})
	}
	for i := range accounts {
		accounts[i].before = cpuOf(accounts[i].pid)
	}
	stop := r.profileServer(ctx, name)
	took, err := timed(work)
	var shares []string
	for _, a := range accounts {
		shares = append(shares, a.name+" "+duration(cpuOf(a.pid)-a.before))
	}
	log.Printf("%s: %s, with CPU of %s", name, duration(took), strings.Join(shares, ", "))
	return took, errors.Join(err, stop())
}

// cpuOf returns the CPU that a process has used so far, or 0 where there is no /proc.
func cpuOf(pid int) (used time.Duration) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	const userTime, tick = 11, 10 * time.Millisecond // Fields count from the end of the name; the system time is next.
	if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > userTime+1 {
		for _, field := range fields[userTime : userTime+2] {
			ticks, _ := strconv.Atoi(field)
			used += time.Duration(ticks) * tick
		}
	}
	return used
}

// profileServer takes CPU profiles of the API server until stop, if profiles were
// asked for. The server needs each one's length in advance, so there is a file for
// every few seconds, which pprof adds up.
func (r *rig) profileServer(ctx context.Context, name string) (stop func() error) {
	if r.profiles == "" {
		return func() error { return nil }
	}
	wanted, finish := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		client, err := discovery.NewDiscoveryClientForConfig(r.plane.Config())
		for i := 0; err == nil && wanted.Err() == nil; i++ {
			var profile []byte
			if profile, err = client.RESTClient().Get().AbsPath("/debug/pprof/profile").Param("seconds", "4").DoRaw(ctx); err == nil {
				err = os.WriteFile(filepath.Join(r.profiles, fmt.Sprintf("server-%s-%02d.pprof", name, i)), profile, 0o600)
			}
		}
		ended <- err
	}()
	return func() error {
		finish()
		return <-ended
	}
}
