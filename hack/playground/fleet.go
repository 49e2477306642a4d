package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/tplsync/tplsync/internal/testing/apiproxy"
	"github.com/tplsync/tplsync/internal/testing/controlplane"
)

const (
	fleetFiles = "examples/fleet/"
	// heartbeat is short, so that the outage shows soon.
	heartbeat = "--heartbeat=2s"
	members   = "get memberclusters"
	status    = "-n shop status storefront"
	greeting  = "-n shop get configmap greeting -o custom-columns=TEXT:.data.text,CITY:.data.city"
)

// A fleet is a hub, the member berlin that it pushes to, and the edge oslo.
type fleet struct {
	hub, berlin, oslo *playground
	// hubProxy sits between oslo's agent and the hub, so that the demo can cause an outage.
	hubProxy *apiproxy.Proxy
	outage   *apiproxy.Rule
}

func demoFleet(ctx context.Context) error {
	fmt.Println("Starting three control planes, a manager and an agent on loopback.")
	return withPlayground(ctx, func(hub *playground) error {
		return withMember(ctx, hub, "berlin", func(berlin *playground) error {
			return withMember(ctx, hub, "oslo", func(oslo *playground) error {
				hubProxy, err := apiproxy.Start(hub.Config())
				if err != nil {
					return err
				}
				defer hubProxy.Close()
				f := &fleet{hub: hub, berlin: berlin, oslo: oslo, hubProxy: hubProxy}
				return f.demo(ctx)
			})
		})
	}, heartbeat)
}

func withMember(ctx context.Context, hub *playground, name string, use func(*playground) error) (err error) {
	p := &playground{name: name, manager: hub.manager, kubectlPath: hub.kubectlPath}
	p.ControlPlane, err = controlplane.Start(ctx, controlplane.Options{NoControllers: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Stop()) }()
	if _, err := p.kubectl(ctx, "create", "-f", "hack/playground/demo/0-tenant.yaml"); err != nil {
		return err
	}
	return use(p)
}

func (f *fleet) demo(ctx context.Context) error {
	hub := f.hub
	berlin := f.berlin
	oslo := f.oslo
	hub.name = "hub"

	setText := func(text string) action {
		return hub.show(step{args: `-n shop patch subscription storefront --type=json -p [{"op":"replace","path":"/spec/source/inline/0/data/text","value":"` + text + `"}]`})
	}
	sections := []section{
		{title: "Join: the hub will push to berlin, and oslo's agent will connect to the hub", actions: []action{
			f.joinBerlin, f.joinOslo,
			hub.show(step{args: members, until: `berlin +Push +True.*\s+oslo +Pull +True`}),
		}},
		{title: "Deliver: one Subscription reaches both, each with its own patch", actions: []action{
			hub.show(step{args: "apply -f " + fleetFiles + "storefront.yaml"}),
			hub.show(step{tplsync: true, args: status, until: `2/2 +2/2`}),
			berlin.show(step{args: greeting, until: `Hello +Berlin`}),
			oslo.show(step{args: greeting, until: `Hello +Oslo`}),
		}},
		{title: "Outage: oslo loses its connection to the hub, while berlin gets two changes", actions: []action{
			f.disconnectOslo, setText("Sale"), setText("Closed"),
			berlin.show(step{args: greeting, until: `Closed +Berlin`}),
			hub.show(step{tplsync: true, args: status, until: `(?s)1/2 +1/2.*oslo.*unreachable`}),
		}},
		{title: "Offline: oslo still reverts a manual edit", actions: []action{
			oslo.show(step{args: `-n shop patch configmap greeting -p {"data":{"text":"Vandalised"}} -o jsonpath={.data}`}),
			oslo.show(step{args: greeting, until: `Hello +Oslo`}),
		}},
		{title: "Recovery: oslo reconnects, and goes straight to the newest revision", actions: []action{
			f.reconnectOslo,
			oslo.show(step{args: greeting, until: `Closed +Oslo`}),
			hub.show(step{tplsync: true, args: status, until: `2/2 +2/2`}),
		}},
	}
	return runDemo(ctx, `docs/how-to/set-up-a-fleet.md says how to set up your own.`, append(sections, f.failoverSections()...))
}

func (f *fleet) disconnectOslo(context.Context) error {
	fmt.Println("\n(The line between oslo and the hub goes down.)")
	f.outage = f.hubProxy.Intercept(apiproxy.Any, apiproxy.Fail(http.StatusBadGateway))
	f.hubProxy.Disconnect()
	return nil
}

func (f *fleet) reconnectOslo(context.Context) error {
	fmt.Println("\n(The line between oslo and the hub is back.)")
	f.outage.Remove()
	return nil
}

func (f *fleet) joinBerlin(ctx context.Context) error {
	if _, err := f.hub.kubectl(ctx, "-n", "tplsync-system", "create", "secret", "generic", "berlin", "--from-file=value="+f.berlin.Kubeconfig()); err != nil {
		return err
	}
	return f.hub.show(step{args: "apply -f " + fleetFiles + "berlin.yaml"})(ctx)
}

// joinOslo runs the agent as a process, because there are no nodes to run its Pod.
// It writes the Secret that the Pod would mount to a directory.
func (f *fleet) joinOslo(ctx context.Context) error {
	args := "join oslo --image tplsync --labels env=prod,city=oslo --namespace-selector kubernetes.io/metadata.name=shop"
	f.hub.prompt("tplsync " + args + " > agent.yaml")
	dir := f.oslo.Dir()
	hubKubeconfig := filepath.Join(dir, "hub-kubeconfig")
	if err := controlplane.WriteKubeconfig(f.hubProxy.Config(), hubKubeconfig); err != nil {
		return err
	}
	join := exec.CommandContext(ctx, "bin/tplsync", append(strings.Fields(args), "--kubeconfig", hubKubeconfig)...)
	join.Stderr = os.Stderr
	manifests, err := join.Output()
	if err != nil {
		return err
	}
	var secret corev1.Secret
	documents := strings.Split(string(manifests), "---\n")
	if err := yaml.Unmarshal([]byte(documents[len(documents)-1]), &secret); err != nil {
		return err
	}
	mount, err := os.MkdirTemp(dir, "hub-")
	if err != nil {
		return err
	}
	for key, value := range secret.Data {
		if err := os.WriteFile(filepath.Join(mount, key), value, 0o600); err != nil {
			return err
		}
	}
	_, err = f.oslo.Spawn(exec.Command("bin/manager", "--kubeconfig", f.oslo.Kubeconfig(), heartbeat,
		"--cluster-name=oslo", "--hub-kubeconfig", filepath.Join(mount, "kubeconfig")))
	return err
}
