// Manager is the tplsync service: it keeps a cluster converged on its Subscriptions.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"
	_ "time/tzdata" // The image has no time zones, and windows name them.

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/celhealth"
	"github.com/tplsync/tplsync/internal/controller/subscription"
	"github.com/tplsync/tplsync/pkg/extension"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

const name = "tplsync-manager"

type options struct {
	namespace                    string
	leaderElect                  bool
	metricsAddress, probeAddress string
}

func main() {
	o := parseFlags()
	log.SetLogger(klog.Background())
	if err := run(signals.SetupSignalHandler(), o); err != nil {
		klog.ErrorS(err, "The manager failed")
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
	klog.Flush()
}

func parseFlags() (o options) {
	// controller-runtime has added --kubeconfig.
	flag.StringVar(&o.namespace, "namespace", "tplsync-system", "The manager's own namespace, which holds the records and the lease.")
	flag.BoolVar(&o.leaderElect, "leader-elect", false, "Work only while holding the lease. Needed wherever two managers may run at once.")
	flag.StringVar(&o.metricsAddress, "metrics-bind-address", "0", "Where to serve /metrics, over HTTPS and to authorized callers only; 0 for nowhere.")
	flag.StringVar(&o.probeAddress, "health-probe-bind-address", "0", "Where to serve /healthz and /readyz; 0 for nowhere.")
	var logging flag.FlagSet
	klog.InitFlags(&logging)
	flag.Var(logging.Lookup("v").Value, "v", "How much to log: 1 adds each order.")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "unexpected argument %q\n", flag.Arg(0))
		flag.Usage()
		os.Exit(2)
	}
	return o
}

func run(ctx context.Context, o options) error {
	mgr, err := newManager(o)
	if err != nil {
		return err
	}
	engine, err := synchronizer.Add(mgr, synchronizer.Options{
		ID:        "manager",
		Namespace: o.namespace,
		Hooks:     extension.Hooks{Health: celhealth.New()},
		// What failed for want of a right is applied this soon after the right is granted.
		ResyncInterval: time.Minute,
	})
	if err != nil {
		return err
	}
	if err := subscription.Add(ctx, mgr, engine, o.namespace); err != nil {
		return err
	}
	if err := addProbes(ctx, mgr); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(o options) (manager.Manager, error) {
	access, err := config.GetConfig()
	if err != nil {
		return nil, err
	}
	// The server's priority and fairness does the throttling.
	access.QPS, access.UserAgent = -1, name

	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, v1alpha1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return manager.New(access, manager.Options{
		Scheme: scheme,
		// No read may start an informer unnoticed: one on Secrets would hold them all.
		Cache: cache.Options{DefaultTransform: trim, ReaderFailOnMissingInformer: true},

		LeaderElection:          o.leaderElect,
		LeaderElectionID:        name,
		LeaderElectionNamespace: o.namespace,
		// Safe, since the process ends as soon as the manager has.
		LeaderElectionReleaseOnCancel: true,

		HealthProbeBindAddress: o.probeAddress,
		Metrics: metrics.Options{
			BindAddress:    o.metricsAddress,
			SecureServing:  true,
			FilterProvider: filters.WithAuthenticationAndAuthorization,
		},
	})
}

// trim keeps out of the cache what can be as large as the spec, and is never read.
func trim(cached any) (any, error) {
	if object, ok := cached.(client.Object); ok {
		object.SetManagedFields(nil)
		delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	}
	return cached, nil
}
