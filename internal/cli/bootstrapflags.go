package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/cli/bootstrap"
	"github.com/tplsync/tplsync/internal/render/sops"
)

const (
	passwordVariable    = "TPLSYNC_GIT_PASSWORD"
	bearerTokenVariable = "TPLSYNC_GIT_BEARER_TOKEN"
)

// bootstrapFlags take no secret as a value, because other users of a machine can see a command line.
type bootstrapFlags struct {
	url, path, image string
	branch, tag      string

	username, passwordFile, bearerTokenFile string
	sshKeyFile, knownHostsFile              string
	caFile, ageKeyFile                      string

	adopt, skipCheck bool
	changeSource     bool
	dryRun, wait     bool
	timeout          timeout
}

func (f *bootstrapFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "url", "", "the `URL` of the Git repository (required)")
	flags.StringVar(&f.path, "path", "", `the repository's directory for this cluster, or "." (required)`)
	flags.StringVar(&f.image, "image", "", "the manager's container image (required)")
	flags.StringVar(&f.branch, "branch", "", "the branch to follow (default: as before, or the repository's default branch)")
	flags.StringVar(&f.tag, "tag", "", "the tag to follow")
	flags.StringVar(&f.username, "username", "", "the user `NAME` for the password (default: as before, or git)")
	flags.StringVar(&f.passwordFile, "password-file", "", "a `FILE` with the password, access token or SSH key's passphrase (default: $"+passwordVariable+")")
	flags.StringVar(&f.bearerTokenFile, "bearer-token-file", "", "a `FILE` with a token for a server that takes no password (default: $"+bearerTokenVariable+")")
	flags.StringVar(&f.sshKeyFile, "ssh-key-file", "", "a `FILE` with the private SSH key")
	flags.StringVar(&f.knownHostsFile, "known-hosts-file", "", "a `FILE` with the SSH server's keys, as ssh-keyscan prints them")
	flags.StringVar(&f.caFile, "ca-file", "", "a `FILE` with the certificate authority of the Git server")
	flags.StringVar(&f.ageKeyFile, "age-key-file", "", "a `FILE` with the private age keys that decrypt the repository's SOPS files")
	flags.BoolVar(&f.adopt, "adopt", false, "take over existing objects that tplsync does not manage, and let the root Subscription do so")
	flags.BoolVar(&f.changeSource, "change-source", false, "let an existing root follow another repository or path, and prune what that lacks")
	flags.BoolVar(&f.skipCheck, "skip-check", false, "do not fetch and render the repository first, for one that only the cluster can reach")
	registerDryRun(flags, &f.dryRun)
	flags.BoolVar(&f.wait, "wait", false, "also wait until the root Subscription is ready")
	f.timeout.register(flags)
}

// refuseEmptyValues keeps an unset shell variable from counting as a flag that was left out.
func refuseEmptyValues(flags *pflag.FlagSet) error {
	var problems []error
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Value.String() == "" {
			problems = append(problems, fmt.Errorf("--%s is empty", flag.Name))
		}
	})
	return errors.Join(problems...)
}

// settings checks the flags, and reads the files that they name.
func (f *bootstrapFlags) settings() (bootstrap.Settings, error) {
	settings := bootstrap.Settings{URL: f.url, Path: f.path, Adopt: f.adopt}
	switch {
	case f.url == "" || f.path == "":
		return settings, errors.New("--url and --path are required")
	case f.branch != "" && f.tag != "":
		return settings, errors.New("--branch cannot be used with --tag")
	case f.branch != "" || f.tag != "":
		settings.Ref = &v1alpha1.GitRef{Branch: f.branch, Tag: f.tag}
	}

	var problems []error
	read := func(flag, name string) []byte {
		data, err := readSecretFile(name)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", flag, err))
		}
		return data
	}
	settings.Credentials = bootstrap.Credentials{
		Username:    bytesOrNil(f.username),
		Password:    read("--password-file", f.passwordFile),
		BearerToken: read("--bearer-token-file", f.bearerTokenFile),
		SSHKey:      read("--ssh-key-file", f.sshKeyFile),
		KnownHosts:  read("--known-hosts-file", f.knownHostsFile),
		CA:          read("--ca-file", f.caFile),
	}
	if f.passwordFile == "" && f.bearerTokenFile == "" {
		settings.Credentials.Password = bytesOrNil(os.Getenv(passwordVariable))
		settings.Credentials.BearerToken = bytesOrNil(os.Getenv(bearerTokenVariable))
	}
	settings.AgeKey = read("--age-key-file", f.ageKeyFile)
	if settings.AgeKey != nil {
		_, err := sops.KeysFromFile(f.ageKeyFile, settings.AgeKey)
		problems = append(problems, err)
	}
	return settings, errors.Join(append(problems, checkImage(f.image))...)
}

// readSecretFile returns nil for no name. Its error leaves the name out, which may be the secret itself by mistake.
func readSecretFile(name string) ([]byte, error) {
	if name == "" {
		return nil, nil
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the file: %w", errors.Unwrap(err))
	}
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	switch {
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("the file is empty")
	case bytes.ContainsRune(data, 0):
		return nil, errors.New("the file is not UTF-8 text")
	}
	return data, nil
}

func bytesOrNil(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(text)
}
