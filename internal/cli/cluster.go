package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/config"
	"github.com/tplsync/tplsync/internal/base/version"
	"github.com/tplsync/tplsync/internal/kube/celhealth"
	"github.com/tplsync/tplsync/internal/kube/mark"
	"github.com/tplsync/tplsync/pkg/synchronizer"
)

// The synchronizer IDs of the command line and of the manager. Each has its own records.
const (
	cliID     = mark.CommandLineID
	managerID = mark.ManagerID
)

// workers gives 32 requests in flight: the process has one order, and an order may use three quarters of the workers.
const workers = 42

var errNoCluster = errors.New("no cluster is chosen: set KUBECONFIG, or pass --kubeconfig or --context")

// cluster is the cluster and namespace that kubectl's flags select.
type cluster struct {
	config    *rest.Config
	namespace string
}

// connect reads the kubeconfig. It makes no request.
func (a *app) connect() (cluster, error) {
	loader := a.kube.ToRawKubeConfigLoader()
	access, err := loader.ClientConfig()
	if err != nil {
		return cluster{}, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	raw, err := loader.RawConfig()
	if err != nil {
		return cluster{}, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	if access.Host != *a.kube.APIServer && isFallback(access.Host, raw) {
		return cluster{}, errNoCluster
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return cluster{}, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return cluster{}, fmt.Errorf("the namespace %q is not valid: %s", namespace, strings.Join(problems, "; "))
	}
	access.QPS = -1 // no limit here: the server's priority and fairness limits requests
	access.UserAgent = "tplsync/" + version.Get()
	return cluster{config: access, namespace: namespace}, nil
}

// connectTo is connect for a command's second cluster. An empty kubeconfig means that of the first.
// The other flags of kubectl, such as --token, are for the first cluster, and must not reach this one.
func (a *app) connectTo(kubeconfig, context string) (cluster, error) {
	second := app{kube: genericclioptions.NewConfigFlags(true)}
	second.kube.Context = &context
	second.kube.KubeConfig = new(cmp.Or(kubeconfig, *a.kube.KubeConfig))
	return second.connect()
}

// isFallback reports whether server is only client-go's default address. Whatever
// listens there is not a cluster that the user chose.
func isFallback(server string, kubeconfig clientcmdapi.Config) bool {
	for _, named := range kubeconfig.Clusters {
		if named.Server == server {
			return false
		}
	}
	return server == clientcmd.ClusterDefaults.Server
}

// typedClient returns a client for the built-in kinds and for tplsync's own.
func (c cluster) typedClient() (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return client.NewWithWatch(c.config, client.Options{Scheme: scheme})
}

func (c cluster) host(name string) synchronizer.Host {
	return synchronizer.Host{Namespace: c.namespace, Name: name}
}

// open makes a synchronizer. Unless options says otherwise, it is the command
// line's own, with its records in the cluster's namespace.
func (c cluster) open(options synchronizer.Options) (*synchronizer.Synchronizer, error) {
	options.ID = cmp.Or(options.ID, cliID)
	options.Namespace = cmp.Or(options.Namespace, c.namespace)
	options.OmitTemplates = true
	options.Workers = workers
	options.Hooks.Health = celhealth.New()
	return synchronizer.New(c.config, options)
}

// recordFlags point status and purge at another synchronizer's records.
type recordFlags struct{ id, namespace string }

func (r *recordFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&r.id, "synchronizer", cliID, `the ID of the program that applied the host, such as "manager" for a Subscription`)
	flags.StringVar(&r.namespace, "record-namespace", "", "the namespace of that program's records (default: the host's namespace, or "+config.Namespace+" for the manager)")
}

func (r recordFlags) options() synchronizer.Options {
	if r.id == managerID {
		r.namespace = cmp.Or(r.namespace, config.Namespace)
	}
	return synchronizer.Options{ID: r.id, Namespace: r.namespace, OneShot: true}
}
