package member

import (
	"errors"
	"net"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/tplsync/tplsync/internal/fleet"
)

// connect returns a config whose clients share connections with each other, but with no other
// member's. closeConnections closes them. connect makes no request.
func connect(kubeconfig []byte) (config *rest.Config, closeConnections func(), err error) {
	config, err = fleet.ParseKubeconfig(kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, nil, errors.New("has a certificate or a key that cannot be used")
	}
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second}).DialContext)
	config.Transport = utilnet.SetTransportDefaults(&http.Transport{
		DialContext: dialer.DialContext, TLSClientConfig: tlsConfig, Proxy: config.Proxy, MaxIdleConnsPerHost: 8,
	})
	config.TLSClientConfig = rest.TLSClientConfig{} // client-go refuses TLS options beside a custom transport.
	config.UserAgent = "tplsync-manager"
	return config, dialer.CloseAll, nil
}
