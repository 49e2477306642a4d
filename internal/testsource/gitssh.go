package testsource

import (
	"crypto/ed25519"
	"encoding/pem"
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	sshserver "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// NewGitSSH serves an empty repository over SSH, to the one key in its Credentials.
func NewGitSSH(t testing.TB) *Git {
	t.Helper()
	g := newRepository(t)
	hostKey, _ := g.newKey()
	clientKey, identity := g.newKey()
	server := &sshserver.Server{
		Handler:     g.serveSession,
		HostSigners: []sshserver.Signer{hostKey},
		PublicKeyHandler: func(ctx sshserver.Context, key sshserver.PublicKey) bool {
			return ctx.User() == "git" && sshserver.KeysEqual(key, clientKey.PublicKey())
		},
		ConnCallback: func(_ sshserver.Context, conn net.Conn) net.Conn {
			if g.requests.Add(1); g.down.Load() {
				return nil
			}
			return conn
		},
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	g.must(err)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() {
		_ = listener.Close() // Close misses a listener that Serve has not yet taken.
		_ = server.Close()
		serving.Wait()
	})

	address := listener.Addr().String()
	g.URL = "ssh://git@" + address + repositoryPath
	g.credentials = map[string]string{"identity": identity, "known_hosts": knownhosts.Line([]string{address}, hostKey.PublicKey()) + "\n"}
	return g
}

func (g *Git) newKey() (signer ssh.Signer, encoded string) {
	_, private, err := ed25519.GenerateKey(nil)
	g.must(err)
	signer, err = ssh.NewSignerFromKey(private)
	g.must(err)
	block, err := ssh.MarshalPrivateKey(private, "")
	g.must(err)
	return signer, string(pem.EncodeToMemory(block))
}

func (g *Git) serveSession(session sshserver.Session) {
	if !slices.Equal(session.Command(), []string{"git-upload-pack", repositoryPath}) {
		_, _ = io.WriteString(session.Stderr(), "no such repository\n")
		_ = session.Exit(1)
		return
	}
	// A client that only lists references says nothing.
	request := io.TeeReader(session, onWrite(sync.OnceFunc(func() { g.downloads.Add(1) })))
	if g.uploadPack(session.Context(), request, session) != nil {
		_ = session.Exit(1)
	}
}

type onWrite func()

func (f onWrite) Write(p []byte) (int, error) {
	f()
	return len(p), nil
}
