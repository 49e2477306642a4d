package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/term"
)

// A step is a kubectl command, and what it has to print.
type step struct {
	// args are split at spaces.
	args string
	// until, if set, is a regular expression. The command only looks, and is
	// repeated until its output matches. Otherwise it runs once and must succeed.
	until string
}

const (
	apply        = "apply -f hack/playground/demo/"
	subscription = "-n shop get subscription storefront"
	applied      = "-n shop wait subscription/storefront --for=condition=Ready --timeout=2m"
	widgets      = "-n shop get widgets"
	configMaps   = "-n shop get configmaps -l app=storefront -o custom-columns=NAME:.metadata.name,TEXT:.data.text"
)

var scenes = []struct {
	title string
	steps []step
}{
	{"Install: one order holds a CRD, an object of its kind and two ConfigMaps", []step{
		{args: apply + "1-install.yaml"},
		{args: applied},
		{subscription, `storefront +True`},
		{widgets, `sign +red`},
		{configMaps, `banner +Sale\s+greeting +Hello`},
	}},
	{"Change: the Widget turns blue", []step{
		{args: apply + "2-change.yaml"},
		{widgets, `sign +blue`},
	}},
	{"Prune: the ConfigMap banner leaves the order", []step{
		{args: apply + "3-prune.yaml"},
		{configMaps, `^NAME +TEXT\s+greeting +Hello\s*$`},
	}},
	{"Heal: someone edits a ConfigMap by hand", []step{
		{args: `-n shop patch configmap greeting -p {"data":{"text":"Vandalised"}} -o jsonpath={.data}`},
		{configMaps, `greeting +Hello`},
		{"-n shop events --for configmap/greeting", `data\.text.*kubectl-patch`},
	}},
	{"Purge: deleting the Subscription removes all that it made", []step{
		{args: "-n shop delete subscription storefront --timeout=2m"},
		{"-n shop get configmaps -l app=storefront", `^No resources found`},
		{"get crd widgets.demo.tplsync.io", `NotFound`},
	}},
}

func demo(ctx context.Context) error {
	fmt.Println("Starting etcd, kube-apiserver, kube-controller-manager and bin/manager on loopback.")
	return withPlayground(ctx, func(p *playground) error {
		for i, scene := range scenes {
			fmt.Printf("\n%s\n", styled(bold, fmt.Sprintf("%d. %s", i+1, scene.title)))
			for _, step := range scene.steps {
				fmt.Printf("\n%s\n", styled(cyan, "$ kubectl "+quoted(step.args)))
				output, err := p.perform(ctx, step)
				if err != nil {
					return err
				}
				fmt.Println(strings.TrimSpace(output))
			}
		}
		fmt.Println("\nDone. \"make sandbox\" leaves a cluster like this one running.")
		return nil
	})
}

func (p *playground) perform(ctx context.Context, s step) (output string, err error) {
	args := strings.Fields(s.args)
	if s.until == "" {
		if output, err = p.kubectl(ctx, args...); err != nil {
			err = fmt.Errorf("%w\nThe manager's log:\n%s", err, p.manager.Log())
		}
		return output, err
	}
	want := regexp.MustCompile(s.until)
	err = p.manager.Await(ctx, func(ctx context.Context) error {
		// The output decides: NotFound may be just what is wanted.
		if output, _ = p.kubectl(ctx, args...); !want.MatchString(output) {
			return fmt.Errorf("want output like %#q, got:\n%s", s.until, output)
		}
		return nil
	})
	return output, err
}

// quoted makes args fit to paste into a shell.
func quoted(args string) string {
	return regexp.MustCompile(`\S*[{"]\S*`).ReplaceAllString(args, "'$0'")
}

const bold, cyan = "1", "36"

func styled(style, text string) string {
	if os.Getenv("NO_COLOR") != "" || !term.IsTerminal(int(os.Stdout.Fd())) {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}
