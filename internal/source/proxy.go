package source

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"time"
)

// lookupTimeout is short because, behind a proxy, outside names often get no answer at all.
const lookupTimeout = 2 * time.Second

// endsInNumber matches the hosts that C libraries read as an IPv4 address, such
// as "2130706433" and "0x7f.1", and that Go takes for names.
var endsInNumber = regexp.MustCompile(`(?i)(^|\.)(\d+|0x[0-9a-f]*)\.?$`)

// proxy honours HTTPS_PROXY and its kin. The dialer then sees only the proxy's
// address, so the target's is checked here, as far as it resolves from here.
func (n network) proxy(request *http.Request) (*url.URL, error) {
	proxy, err := n.proxyFor(request.URL)
	if err != nil {
		return nil, errorf(Unreachable, "the manager's proxy settings are not valid")
	} else if proxy == nil {
		return nil, nil
	}
	host := request.URL.Hostname()
	if address, err := netip.ParseAddr(host); err == nil {
		return proxy, n.check(address)
	} else if endsInNumber.MatchString(host) {
		return nil, errorf(Refused, "the host is neither a name nor an IP address in its usual form")
	}
	ctx, cancel := context.WithTimeout(request.Context(), lookupTimeout)
	defer cancel()
	addresses, _ := n.lookup(ctx, "ip", host)
	for _, address := range addresses {
		if err := n.check(address); err != nil {
			return nil, err
		}
	}
	return proxy, nil
}

// checkTunnel keeps a proxy's refusal from passing for the server's.
func checkTunnel(_ context.Context, _ *url.URL, _ *http.Request, answer *http.Response) error {
	if answer.StatusCode != http.StatusOK {
		return errorf(Unreachable, "the proxy answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	return nil
}
