package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// KubeconfigKey is the key of the kubeconfig in the Secret of a member that the hub pushes to.
const KubeconfigKey = "value"

// KubeconfigDigest tells one kubeconfig from the next. It is short, so that it reveals little about a password in it.
func KubeconfigDigest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:2])
}

// ParseKubeconfig refuses whatever would make the caller run a program or read one of
// its own files. It drops the parser's errors, because they may quote a token.
func ParseKubeconfig(data []byte) (*rest.Config, error) {
	if len(data) == 0 {
		return nil, fmt.Errorf("has nothing under the key %q", KubeconfigKey)
	}
	file, err := clientcmd.Load(data)
	if err != nil {
		return nil, errors.New("cannot be parsed")
	}
	for _, user := range file.AuthInfos {
		switch {
		case user.Exec != nil:
			return nil, errors.New("is refused: it has an exec plugin")
		case user.AuthProvider != nil:
			return nil, errors.New("is refused: it has an auth provider")
		case user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != "":
			return nil, errors.New("is refused: it has a file path; embed the credentials")
		}
	}
	for _, cluster := range file.Clusters {
		if cluster.CertificateAuthority != "" {
			return nil, errors.New("is refused: it has a file path; embed the certificate authority")
		}
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return nil, errors.New("has no current context with a usable server and user")
	}
	return config, nil
}
