package cli

import (
	"errors"
	"strconv"

	"github.com/spf13/pflag"
)

// dryRunFlag is --dry-run. It takes kubectl's values as well as those of a boolean flag.
type dryRunFlag bool

func registerDryRun(flags *pflag.FlagSet, dryRun *bool) {
	flag := flags.VarPF((*dryRunFlag)(dryRun), "dry-run", "", "show what would happen, and change nothing; the same as --dry-run=server")
	flag.NoOptDefVal = "true"
}

func (f *dryRunFlag) String() string { return strconv.FormatBool(bool(*f)) }
func (f *dryRunFlag) Type() string   { return "bool" }

// IsBoolFlag keeps the default out of the help.
func (f *dryRunFlag) IsBoolFlag() bool { return true }

// Set refuses "client": whoever asks for it expects that nothing is sent to a cluster.
func (f *dryRunFlag) Set(value string) error {
	switch value {
	case "server":
		*f = true
	case "none":
		*f = false
	case "client":
		return errors.New("only the cluster can tell what would change, so use --dry-run=server")
	default:
		enabled, err := strconv.ParseBool(value)
		if err != nil {
			return errors.New("must be server or none")
		}
		*f = dryRunFlag(enabled)
	}
	return nil
}

// isDryRunValue reports whether an argument is likely a value of --dry-run that lacks its "=".
func isDryRunValue(flags *pflag.FlagSet, argument string) bool {
	return flags.Changed("dry-run") && (argument == "server" || argument == "client" || argument == "none")
}
