package pipeline

import (
	"testing"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/source"
	"github.com/tplsync/tplsync/internal/testing/testsource"
)

func TestACommitComesWithItsFiles(t *testing.T) {
	server := testsource.NewGit(t, testsource.Options{})
	server.Commit(map[string]string{"a.yaml": ""})
	for _, submodules := range []bool{false, true} {
		sub := &v1alpha1.Subscription{}
		sub.Spec.Source.Git = &v1alpha1.GitSource{URL: server.URL, Submodules: submodules}
		revision, err := New(Options{}).Resolve(t.Context(), sub, nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := revision.remoteSource(sub, nil).Fetch(t.Context()); err != nil {
			t.Fatal(err)
		}

		before := server.Requests()
		if got, want := revision.Commit(t.Context()), (source.Commit{Subject: "change", Author: "test"}); got != want {
			t.Errorf("submodules %t: got %+v, want %+v", submodules, got, want)
		}
		if extra := server.Requests() - before; extra != 0 {
			t.Errorf("submodules %t: it took %d more requests", submodules, extra)
		}
	}
}

func TestASourceWithoutCommitsIsNotFetchedForOne(t *testing.T) {
	remote, p := newSlowRemote()
	close(remote.downloadMayEnd)
	for _, spec := range []v1alpha1.Source{{}, {Helm: &v1alpha1.HelmSource{}}} {
		revision, err := p.Resolve(t.Context(), &v1alpha1.Subscription{Spec: v1alpha1.SubscriptionSpec{Source: spec}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := revision.Commit(t.Context()); got != (source.Commit{}) || remote.downloads.Load() != 0 {
			t.Errorf("got %+v after %d downloads", got, remote.downloads.Load())
		}
	}
}
