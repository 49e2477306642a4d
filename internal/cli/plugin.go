package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// The names under which kubectl looks for the plugin, and for its completions.
const (
	pluginName    = "kubectl-tplsync"
	completerName = "kubectl_complete-tplsync"
)

// adaptToName makes a link to the program, or a copy, do what kubectl expects of
// its name. It returns the arguments to run.
func adaptToName(root *cobra.Command, args []string) []string {
	switch strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") {
	case pluginName:
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl tplsync"}
		root.CompletionOptions.DisableDefaultCmd = true // kubectl's own script completes its plugins
	case completerName:
		return append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	return args
}
