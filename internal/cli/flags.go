package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tplsync/tplsync/internal/source/sourceignore"
)

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("must be one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

// list is a flag that may be repeated, or take values between commas. Unlike
// pflag's, it refuses an empty value: an unset shell variable must not cause a prune.
type list []string

func (l *list) String() string { return strings.Join(*l, ",") }
func (l *list) Type() string   { return "stringSlice" } // makes cobra complete the flag more than once

func (l *list) Set(value string) error {
	values := strings.Split(value, ",")
	if slices.Contains(values, "") {
		return errors.New("a value is empty")
	}
	*l = append(*l, values...)
	return nil
}

// patterns is a flag that takes one gitignore pattern, and may be repeated.
type patterns []string

func (p *patterns) String() string { return strings.Join(*p, " ") }
func (p *patterns) Type() string   { return "stringArray" }

func (p *patterns) Set(value string) error {
	if err := sourceignore.Check(value); err != nil {
		return err
	}
	*p = append(*p, value)
	return nil
}

// trimKubeFlags keeps the help short. All of kubectl's flags still work.
func trimKubeFlags(flags *pflag.FlagSet) {
	shown := map[string]string{
		"kubeconfig": "the kubeconfig file; kubectl's other connection flags work too",
		"context":    "the kubeconfig context to use",
		"namespace":  "the namespace of the host or Subscription (default: that of the kubeconfig context)",
		"as":         "the user to impersonate",
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Usage = shown[flag.Name]
		flag.Hidden = flag.Usage == ""
	})
}

func oneHost(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("name the host: %s", cmd.UseLine())
	}
	return optionalHost(cmd, args)
}

func optionalHost(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 1 && isDryRunValue(cmd.Flags(), args[1]):
		return fmt.Errorf("unexpected argument %q: write --dry-run=%s", args[1], args[1])
	case len(args) > 1 && cmd.Flags().Changed("filename"):
		return fmt.Errorf("unexpected argument %q: give only one host, and each file needs its own -f", args[1])
	case len(args) > 1:
		return fmt.Errorf("unexpected argument %q: give only one host", args[1])
	case len(args) == 1 && args[0] == "":
		return errors.New("the host's name is empty")
	case len(args) == 1 && strings.Contains(args[0], "/"):
		return fmt.Errorf("the host's name %q has a slash: give its namespace with -n, and files with -f", args[0])
	}
	return nil
}
