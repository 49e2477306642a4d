package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// equivalents say what to use in place of the commands of kubectl, Helm, Flux and Argo CD.
var equivalents = []struct {
	words  []string
	advice []string
}{
	{
		words:  []string{"get", "list", "ls", "describe", "show", "tree", "resources", "check", "stats"},
		advice: []string{`"tplsync status" lists the hosts and Subscriptions, and "tplsync status NAME" shows one`},
	},
	{
		words: []string{"delete", "del", "remove", "rm", "uninstall", "destroy"},
		advice: []string{
			`"tplsync purge HOST" deletes what "tplsync apply" has applied`,
			`"kubectl delete subscriptions.tplsync.io NAME" deletes a Subscription and its objects`,
		},
	},
	{
		words:  []string{"create", "upgrade", "update", "deploy", "replace"},
		advice: []string{`"tplsync apply HOST" creates or updates objects, from -f FILE, -k DIR or --chart CHART`},
	},
	{
		words:  []string{"reconcile", "refresh"},
		advice: []string{`"tplsync sync NAME" has a Subscription check its source now`},
	},
	{
		words:  []string{"template", "build", "kustomize", "manifests"},
		advice: []string{`"tplsync render" prints a Subscription's objects, and "tplsync diff HOST" shows what apply would change`},
	},
	{
		words:  []string{"plan"},
		advice: []string{`"tplsync diff HOST" shows what apply would change, and "tplsync preview" what a commit would`},
	},
	{
		words:  []string{"rollout", "undo", "revert"},
		advice: []string{`"tplsync history NAME" lists a Subscription's changes, and "tplsync rollback NAME" undoes the last`},
	},
	{
		words:  []string{"log", "logs", "events"},
		advice: []string{`"tplsync status NAME" shows the first cause of trouble, and "tplsync history NAME" what has changed`},
	},
	{
		words:  []string{"wait", "watch"},
		advice: []string{`"tplsync status NAME --watch" follows a host or a Subscription, and "tplsync apply --wait" waits for health`},
	},
	{
		words:  []string{"pause", "stop", "unpause"},
		advice: []string{`"tplsync suspend NAME" stops a Subscription's changes, and "tplsync resume NAME" lets them continue`},
	},
	{
		words:  []string{"trace", "blame", "owner"},
		advice: []string{`"tplsync why KIND/NAME" says what manages an object`},
	},
	{
		words:  []string{"cluster", "clusters", "member", "memberclusters"},
		advice: []string{`"tplsync members" lists a hub's member clusters`},
	},
	{
		words:  []string{"test"},
		advice: []string{`"tplsync apply HOST --chart CHART --test" runs a chart's tests`},
	},
	{
		words:  []string{"app", "apps", "application", "subscription", "subscriptions"},
		advice: []string{`the verb comes first, as in "tplsync status NAME" and "tplsync sync NAME"`},
	},
}

// unknownCommand returns the error for a command line that root could not pass to a
// command. It returns cause if the line has no word that was meant as one.
func unknownCommand(root *cobra.Command, args []string, cause error) error {
	// An unknown flag ends the parsing, but the words before it are kept.
	_ = root.ParseFlags(args)
	word := root.Flags().Arg(0)
	if word == "" {
		return cause
	}
	lines := append([]string{fmt.Sprintf("unknown command %q", word)}, suggestionsFor(root, word)...)
	return errors.New(strings.Join(lines, "\n"))
}

func suggestionsFor(root *cobra.Command, word string) []string {
	for _, equivalent := range equivalents {
		if slices.Contains(equivalent.words, strings.ToLower(word)) {
			return equivalent.advice
		}
	}
	var similar []string
	for _, name := range root.SuggestionsFor(word) {
		similar = append(similar, fmt.Sprintf(`"%s %s"`, root.CommandPath(), name))
	}
	if len(similar) == 0 {
		return []string{fmt.Sprintf(`"%s --help" lists the commands`, root.CommandPath())}
	}
	return []string{"Did you mean " + strings.Join(similar, " or ") + "?"}
}

// noRelease refuses the arguments of "helm install", whose name means something else here.
func noRelease(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return fmt.Errorf("unexpected argument %q: install installs tplsync's own manager\n"+
		`"tplsync apply HOST --chart CHART" installs a chart`, args[0])
}
