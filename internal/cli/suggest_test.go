package cli

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func TestAnUnknownCommandGetsASuggestion(t *testing.T) {
	for line, want := range map[string]string{
		"stauts web":                   `Did you mean "tplsync status"?`,
		"-n shop aply web -f a.yaml":   `Did you mean "tplsync apply"?`,
		"get subscriptions -A":         `"tplsync status" lists`,
		"LIST":                         `"tplsync status" lists`,
		"get --help":                   `"tplsync status" lists`,
		"uninstall web":                `"tplsync purge HOST"`,
		"delete subscription web":      "kubectl delete subscriptions.tplsync.io NAME",
		"reconcile ks web --with-srce": `"tplsync sync NAME"`,
		"upgrade --install web ./web":  `"tplsync apply HOST"`,
		"app sync web":                 "the verb comes first",
		"install web ./web":            `"tplsync apply HOST --chart CHART" installs a chart`,
		"frobnicate":                   `"tplsync --help" lists the commands`,
		"--frobnicate":                 "unknown flag: --frobnicate",
	} {
		streams, _, stdout, stderr := genericiooptions.NewTestIOStreams()
		code := Run(t.Context(), strings.Fields(line), streams)
		if code != exitRefused || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: got %d and %q, want %q", line, code, stdout.String()+stderr.String(), want)
		}
	}
}

func TestNoEquivalentIsACommand(t *testing.T) {
	a := &app{kube: genericclioptions.NewConfigFlags(true)}
	for _, command := range a.rootCommand().Commands() {
		for _, equivalent := range equivalents {
			if slices.Contains(equivalent.words, command.Name()) {
				t.Errorf("%s is a command, so its advice is never shown", command.Name())
			}
		}
	}
}
