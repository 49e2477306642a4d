package agenttoken

import (
	"context"
	"net/http"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

type tokenKey struct{}

// withToken has the requests of a context carry this token instead of the current one.
func withToken(ctx context.Context, token string) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

// transport adds a Keeper's token to each request, and tells the Keeper when the hub refuses it.
type transport struct {
	keeper *Keeper
	next   http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	select {
	case <-t.keeper.started:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	token, isTrial := ctx.Value(tokenKey{}).(string)
	if !isTrial {
		token = t.keeper.token()
	}
	request = utilnet.CloneRequest(request)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := t.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized && !isTrial {
		t.keeper.markRefused(token)
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the connections.
func (t transport) WrappedRoundTripper() http.RoundTripper { return t.next }
