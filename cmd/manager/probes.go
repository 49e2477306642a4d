package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
)

// probes says whether the process is ready. It is no part of controller-runtime's
// manager, which cannot be made while the API server is down.
type probes struct {
	// cache is that of the latest manager, or nil before the first.
	cache      atomic.Pointer[cache.Cache]
	standingBy func() bool
}

// serve answers /healthz and /readyz until stop is called.
func (p *probes) serve(address string) (stop func(), err error) {
	if !isOn(address) {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--health-probe-bind-address: %w", err)
	}
	mux := http.NewServeMux()
	handle := func(path, name string, check healthz.Checker) {
		handler := http.StripPrefix(path, &healthz.Handler{Checks: map[string]healthz.Checker{name: check}})
		mux.Handle(path, handler)
		mux.Handle(path+"/", handler)
	}
	handle("/healthz", "ping", healthz.Ping)
	handle("/readyz", "cache", p.ready)

	server := &http.Server{Handler: mux, ReadHeaderTimeout: 30 * time.Second}
	// If serving fails, so does the liveness probe.
	go func() { _ = server.Serve(listener) }()
	return func() { _ = server.Close() }, nil
}

// ready passes once a replica could take over. It need not lead, or a rolling
// update would wait for ever. An agent is ready without its hub.
func (p *probes) ready(request *http.Request) error {
	if p.standingBy() {
		return nil
	}
	latest := p.cache.Load()
	if latest == nil {
		return errors.New("waiting for the API server")
	}
	ctx, cancel := context.WithTimeout(request.Context(), time.Second)
	defer cancel()
	if !(*latest).WaitForCacheSync(ctx) {
		return errors.New("not listed yet")
	}
	return nil
}
