package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	kjson "sigs.k8s.io/json"
)

// ListOptions narrows a list.
type ListOptions struct {
	// Selector is a label selector, and Name, if set, picks one object.
	Selector, Name string
	MetadataOnly   bool
	// Version, if set, is told the resourceVersion of the list.
	Version func(string)
}

// NoStreamedLists has the informer in whose client it is embedded list, and then watch.
// On a refused connection a streamed list sleeps for up to a minute, deaf to its
// context, and where the server cannot stream, asking is a wasted request.
type NoStreamedLists struct{}

// IsWatchListSemanticsUnSupported is what client-go asks.
func (NoStreamedLists) IsWatchListSemanticsUnSupported() bool { return true }

// List visits each object of a collection, page by page, until visit returns false.
func (c Client) List(ctx context.Context, target Target, options ListOptions, visit func(*unstructured.Unstructured) bool) error {
	request := Request{
		Verb: http.MethodGet, Target: target, MetadataOnly: options.MetadataOnly,
		query: map[string]string{"labelSelector": options.Selector, "limit": "500"},
	}
	if options.Name != "" {
		request.query["fieldSelector"] = fields.OneTermEqualSelector("metadata.name", options.Name).String()
	}
	for {
		body, _, err := c.fetch(ctx, request)
		if err != nil {
			return err
		}
		p := page{visit: visit}
		if p.decode(body) != nil {
			return notJSON(request)
		}
		if options.Version != nil {
			options.Version(p.metadata.ResourceVersion)
		}
		if request.query["continue"] = p.metadata.Continue; p.stopped || p.metadata.Continue == "" {
			return nil
		}
	}
}

// page is one answer to a list. Its items are decoded and visited one at a time,
// since together they would take ten times the memory of their JSON.
type page struct {
	apiVersion, kind string
	metadata         metav1.ListMeta

	visit   func(*unstructured.Unstructured) bool
	stopped bool
	// untyped has the items that leave their kind to a list that has not told its own yet.
	untyped []*unstructured.Unstructured
}

func (p *page) decode(body []byte) error {
	d := kjson.NewDecoderCaseSensitivePreserveInts(bytes.NewReader(body))
	if open, err := d.Token(); err != nil || open != json.Delim('{') {
		return errors.New("it is no object")
	}
	for d.More() {
		name, err := d.Token()
		switch {
		case err != nil:
		case name == "apiVersion":
			err = d.Decode(&p.apiVersion)
		case name == "kind":
			err = d.Decode(&p.kind)
		case name == "metadata":
			err = d.Decode(&p.metadata)
		case name == "items":
			err = p.decodeItems(d)
		default:
			err = d.Decode(new(json.RawMessage))
		}
		if err != nil {
			return err
		}
	}
	for _, object := range p.untyped {
		p.yield(object)
	}
	_, err := d.Token() // An answer that was cut short must not pass for a short list.
	return err
}

func (p *page) decodeItems(d kjson.Decoder) error {
	if open, err := d.Token(); err != nil || open == nil {
		return err
	} else if open != json.Delim('[') {
		return errors.New("its items are no list")
	}
	for d.More() {
		object := &unstructured.Unstructured{}
		if err := d.Decode(&object.Object); err != nil {
			return err
		}
		if object.GetKind() == "" && (p.kind == "" || p.apiVersion == "") {
			p.untyped = append(p.untyped, object)
		} else {
			p.yield(object)
		}
	}
	_, err := d.Token()
	return err
}

func (p *page) yield(object *unstructured.Unstructured) {
	if kind := strings.TrimSuffix(p.kind, "List"); object.GetKind() == "" && kind != "" {
		object.SetAPIVersion(p.apiVersion)
		object.SetKind(kind)
	}
	p.stopped = p.stopped || !p.visit(object)
}
