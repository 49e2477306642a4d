package source

import (
	"context"
	"net/http"
	"net/url"
)

// site is an HTTP server with the credentials that are for it alone.
type site struct {
	client        *http.Client
	base          *url.URL
	authorization string
}

func (n network) openSite(ctx context.Context, base *url.URL, secret credentials) (*site, error) {
	client, err := n.httpClient(ctx, secret)
	if err != nil {
		return nil, err
	}
	authorization, err := secret.authorization()
	if err != nil {
		return nil, err
	}
	return &site{client: client, base: base, authorization: authorization}, nil
}

// do returns an answer of 200 or 304. missing is what a 404 means.
func (s *site) do(request *http.Request, missing *Error) (*http.Response, error) {
	if s.authorization != "" && sameOrigin(request.URL, s.base) {
		request.Header.Set("Authorization", s.authorization)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotModified {
		_ = response.Body.Close()
		return nil, statusError(response.StatusCode, missing)
	}
	return response, nil
}
