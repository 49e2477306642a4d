package join

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/tplsync/tplsync/internal/fleet"
)

// endpointOf returns a config's address and CA certificate, and none of its credentials. server replaces the address, if set.
func endpointOf(config *rest.Config, server string) (*clientcmdapi.Cluster, error) {
	endpoint := &clientcmdapi.Cluster{
		Server:                   config.Host,
		TLSServerName:            config.ServerName,
		CertificateAuthorityData: config.CAData,
		InsecureSkipTLSVerify:    config.Insecure,
	}
	if server != "" && server != config.Host {
		endpoint.Server = server
		endpoint.TLSServerName = ""
	}
	if len(config.CAData) == 0 && config.CAFile != "" {
		content, err := os.ReadFile(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("reading the CA certificate: %w", err)
		}
		endpoint.CertificateAuthorityData = content
	}
	certificates, err := onlyCertificates(endpoint.CertificateAuthorityData)
	endpoint.CertificateAuthorityData = certificates
	return endpoint, err
}

// onlyCertificates drops all else from a PEM bundle, because one file may also hold a private key.
func onlyCertificates(bundle []byte) ([]byte, error) {
	if len(bundle) == 0 {
		return nil, nil
	}
	certificates, err := cert.ParseCertsPEM(bundle)
	if err != nil {
		return nil, fmt.Errorf("reading the CA certificate: %w", err)
	}
	return cert.EncodeCertificates(certificates...)
}

func kubeconfigOf(clusterName string, endpoint *clientcmdapi.Cluster, userName string, user *clientcmdapi.AuthInfo) clientcmdapi.Config {
	return clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{clusterName: endpoint},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{userName: user},
		Contexts:       map[string]*clientcmdapi.Context{clusterName: {Cluster: clusterName, AuthInfo: userName}},
		CurrentContext: clusterName,
	}
}

// access is what a stored kubeconfig says.
type access struct {
	// endpoint is nil if there is no usable kubeconfig.
	endpoint *clientcmdapi.Cluster
	token    string
}

func accessOf(kubeconfig []byte) access {
	// This refuses what the hub would, such as a path to one of the caller's files.
	config, err := fleet.ParseKubeconfig(kubeconfig)
	if err != nil {
		return access{}
	}
	file, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return access{}
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil {
		return access{}
	}
	return access{endpoint: file.Clusters[current.Cluster], token: config.BearerToken}
}

// isHTTPS is false for a URL with a user and a password, which would be copied with it.
func isHTTPS(server string) bool {
	address, err := url.Parse(server)
	return err == nil && address.Scheme == "https" && address.Host != "" && address.User == nil
}

func sameServer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// IsLoopback reports whether a URL means another machine to each caller.
func IsLoopback(server string) bool {
	address, err := url.Parse(server)
	if err != nil {
		return false
	}
	ip := net.ParseIP(address.Hostname())
	return address.Hostname() == "localhost" || ip.IsLoopback() || ip.IsUnspecified()
}
