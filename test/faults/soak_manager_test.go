//go:build soak

package faults_test

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tplsync/tplsync/config"
	"github.com/tplsync/tplsync/internal/testing/controlplane"
	"github.com/tplsync/tplsync/internal/testing/testcluster"
)

// A manager is the real service or agent, under its own account. It is started again each time it is killed.
type manager struct {
	t        *testing.T
	name     string
	flags    []string
	cluster  *testcluster.Cluster
	account  *testcluster.User
	total    *tally
	injector injector

	mu      sync.Mutex
	current *controlplane.Process
	metrics string
}

func startManager(t *testing.T, cluster *testcluster.Cluster, total *tally, flags ...string) *manager {
	cluster.Kubectl(t, "apply", "--server-side", "-k", "../../config")
	cluster.Kubectl(t, "wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")
	account := cluster.ServiceAccount(t, config.Namespace, "tplsync-manager")
	m := &manager{t: t, name: "the manager", flags: flags, cluster: cluster, total: total, account: account}
	m.start()
	return m
}

// start keeps the program running until the test ends.
func (m *manager) start() {
	t := m.t
	program, kubeconfig := testcluster.Build(t, "cmd/manager"), filepath.Join(t.TempDir(), "kubeconfig")
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for t.Context().Err() == nil {
			if err := m.runOnce(program, kubeconfig); err != nil {
				t.Error(err)
				return
			}
		}
	})
}

// runOnce runs the manager until it is killed, or the test ends.
func (m *manager) runOnce(program, kubeconfig string) error {
	faultProxy, err := newFaultProxy(m.account.Config(), &m.injector)
	if err != nil {
		return err
	}
	defer faultProxy.close()
	if err := controlplane.WriteKubeconfig(faultProxy.Config(), kubeconfig); err != nil {
		return err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	free.Close()
	flags := append([]string{"--kubeconfig", kubeconfig, "--metrics-bind-address", free.Addr().String()}, m.flags...)
	process, err := m.cluster.ControlPlane.Spawn(exec.Command(program, flags...))
	if err != nil {
		return err
	}
	defer process.Kill()
	m.mu.Lock()
	m.current, m.metrics = process, free.Addr().String()
	m.mu.Unlock()

	select {
	case <-m.t.Context().Done():
	case <-faultProxy.killed:
		m.total.add("kill -9 of " + m.name)
	case <-process.Done():
		return fmt.Errorf("%s exited:\n%s", m.name, process.LogTail())
	}
	if log := process.Log(); strings.Contains(log, "panic") || strings.Contains(log, "fatal error") || strings.Contains(log, "DATA RACE") {
		return fmt.Errorf("%s crashed:\n%s", m.name, log)
	}
	return nil
}

func (m *manager) process() *controlplane.Process {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current
}

type usage struct {
	pid, goroutines int
	// heap is the bytes that the last garbage collection found in use.
	heap float64
}

// collections is how many garbage collections a measurement lasts. Pools keep
// things for two, and each also counts what a scrape has in use just then.
const collections = 10

// usage returns the least that the manager's metrics show, while scraping them makes it collect garbage.
func (m *manager) usage() usage {
	const count = "go_gc_duration_seconds_count"
	least, until := usage{goroutines: math.MaxInt, heap: math.Inf(1)}, 0.0
	testcluster.Eventually(m.t, func() error {
		for range 20 {
			now, err := m.scrape()
			if err != nil {
				return err
			}
			least = usage{m.process().PID(), min(least.goroutines, int(now["go_goroutines"])), min(least.heap, now["go_gc_heap_live_bytes"])}
			until = cmp.Or(until, now[count]+collections)
			if now[count] >= until {
				return nil
			}
		}
		return fmt.Errorf("%s does not reach %v", count, until)
	})
	if least.goroutines == 0 || least.heap == 0 {
		m.t.Fatalf("the metrics lack a figure: %+v", least)
	}
	return least
}

func (m *manager) scrape() (map[string]float64, error) {
	m.mu.Lock()
	address := m.metrics
	m.mu.Unlock()
	request, err := http.NewRequestWithContext(m.t.Context(), http.MethodGet, "https://"+address+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+m.cluster.Config().BearerToken)
	// The manager makes its own certificate.
	scraper := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := scraper.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("scraping gives %s and %v", response.Status, err) //nolint:errorlint // It may be nil.
	}
	values := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, "go_") {
			values[name], _ = strconv.ParseFloat(value, 64)
		}
	}
	return values, nil
}
