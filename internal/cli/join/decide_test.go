package join

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/tplsync/tplsync/api/v1alpha1"
	"github.com/tplsync/tplsync/internal/fleet"
)

const (
	callersServer = "https://berlin.example"
	otherServer   = "https://other.example"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// addPushed adds a member. With an id, join has added it, and without one a person has.
func (s *survey) addPushed(name, id, server string, account types.UID) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}
	member := v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if id != "" {
		secret.ObjectMeta = metav1.ObjectMeta{Name: kubeconfigSecret(name), Labels: map[string]string{labelKubeconfigOf: name}}
		member.Annotations = map[string]string{annotationClusterID: id}
	}
	token := "a." + base64.RawURLEncoding.EncodeToString(must(json.Marshal(fleet.TokenClaims{AccountUID: account}))) + ".c"
	kubeconfig := kubeconfigOf(name, &clientcmdapi.Cluster{Server: server}, "user", &clientcmdapi.AuthInfo{Token: token})
	secret.Data = map[string][]byte{fleet.KubeconfigKey: must(clientcmd.Write(kubeconfig))}
	member.Spec = v1alpha1.MemberClusterSpec{Mode: v1alpha1.ModePush, KubeconfigSecretRef: &v1alpha1.LocalReference{Name: secret.Name}}
	s.secrets[secret.Name] = secret
	s.members = append(s.members, member)
}

func (s *survey) addEdge(name string) {
	s.members = append(s.members, v1alpha1.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.MemberClusterSpec{Mode: v1alpha1.ModePull}})
}

func TestDecide(t *testing.T) {
	for name, test := range map[string]struct {
		given                    func(*PushOptions, *survey)
		refusal, server, warning string
	}{
		"a new member among others": {given: func(_ *PushOptions, s *survey) {
			s.addPushed("paris", "another", callersServer, "")
			s.addPushed("rome", "", otherServer, "another")
			s.addEdge("oslo")
		}},
		"the hub": {given: func(_ *PushOptions, s *survey) { s.hubID = s.clusterID }, refusal: "the hub itself"},
		"the hub, on purpose": {given: func(o *PushOptions, s *survey) {
			s.hubID = s.clusterID
			o.AllowHub = true
		}},
		"joined under another name":       {given: func(_ *PushOptions, s *survey) { s.addPushed("paris", "id", otherServer, "") }, refusal: "already the member paris"},
		"added by hand with this account": {given: func(_ *PushOptions, s *survey) { s.addPushed("paris", "", otherServer, "account") }, refusal: "already the member paris"},
		"added by hand at this address":   {given: func(_ *PushOptions, s *survey) { s.addPushed("paris", "", callersServer+"/", "") }, refusal: "already the member paris"},
		"an edge under another name": {given: func(_ *PushOptions, s *survey) {
			s.addEdge("oslo")
			s.agent = "oslo"
		}, refusal: "already the member oslo"},
		"the name of an edge, even with --replace": {given: func(o *PushOptions, s *survey) {
			s.addEdge("berlin")
			o.Replace = true
		}, refusal: "is an edge"},
		"the name of another cluster at the same address": {given: func(_ *PushOptions, s *survey) { s.addPushed("berlin", "another", callersServer, "") }, refusal: "is another cluster"},
		"the name of an unknown cluster":                  {given: func(_ *PushOptions, s *survey) { s.addPushed("berlin", "", otherServer, "another") }, refusal: "may be another cluster"},
		"a replacement has its own address": {given: func(o *PushOptions, s *survey) {
			s.addPushed("berlin", "another", otherServer, "")
			o.Replace = true
		}},
		"the stored address stays": {given: func(_ *PushOptions, s *survey) { s.addPushed("berlin", "id", otherServer, "") }, server: otherServer, warning: "keeps its address"},
		"the flag changes the stored address": {given: func(o *PushOptions, s *survey) {
			s.addPushed("berlin", "id", otherServer, "")
			o.Server = "https://new.example"
		}, server: "https://new.example"},
		"a Secret made by hand stays":    {given: func(_ *PushOptions, s *survey) { s.addPushed("berlin", "", callersServer, "") }, warning: "no longer uses the Secret system/berlin"},
		"another's Secret is in the way": {given: func(_ *PushOptions, s *survey) { s.secrets[kubeconfigSecret("berlin")] = &corev1.Secret{} }, refusal: "join did not write"},
		"another hub's account":          {given: func(_ *PushOptions, s *survey) { s.boundNamespaces = []string{"elsewhere"} }, refusal: "would lose its rights"},
		"plain HTTP":                     {given: func(o *PushOptions, _ *survey) { o.ClusterConfig.Host = "http://berlin.example" }, refusal: "HTTPS only"},
		"a password in the URL":          {given: func(o *PushOptions, _ *survey) { o.ClusterConfig.Host = "https://me:secret@berlin.example" }, refusal: "without a user"},
		"no verification":                {given: func(o *PushOptions, _ *survey) { o.ClusterConfig.Insecure = true }, warning: "will not verify"},
	} {
		t.Run(name, func(t *testing.T) {
			options := PushOptions{Member: Member{Name: "berlin"}, Namespace: "system", ClusterConfig: &rest.Config{Host: callersServer}}
			s := &survey{hubID: "hub", clusterID: "id", accountUID: "account", secrets: map[string]*corev1.Secret{}}
			test.given(&options, s)
			d, err := decide(options, s)
			if (err != nil) != (test.refusal != "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
				t.Fatalf("got the error %v, want %q", err, test.refusal)
			}
			if err != nil {
				return
			}
			if want := cmp.Or(test.server, callersServer); d.endpoint.Server != want {
				t.Errorf("got the server %s, want %s", d.endpoint.Server, want)
			}
			if got := strings.Join(d.warnings, "\n"); (got != "") != (test.warning != "") || !strings.Contains(got, test.warning) {
				t.Errorf("got the warnings %q, want %q", got, test.warning)
			}
		})
	}
}

func TestAKeyInTheCAFileIsNotCopied(t *testing.T) {
	certificates, key, err := cert.GenerateSelfSignedCertKey("berlin.example", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "bundle.pem")
	if err := os.WriteFile(path, append(key, certificates...), 0o600); err != nil {
		t.Fatal(err)
	}
	endpoint := must(endpointOf(&rest.Config{Host: callersServer, TLSClientConfig: rest.TLSClientConfig{CAFile: path}}, ""))
	if got := string(endpoint.CertificateAuthorityData); got != string(certificates) {
		t.Errorf("got %s, want only the certificates", got)
	}
}

func TestAStatusAboutAnEarlierKubeconfigDoesNotCount(t *testing.T) {
	cluster := &v1alpha1.MemberCluster{}
	cluster.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReachable, Status: metav1.ConditionTrue}}
	for digest, want := range map[string]bool{"earlier": false, "stored": true, "": true} {
		heartbeat := fleet.Heartbeat{Time: metav1.Now().Time, KubeconfigDigest: digest}
		if got := contactOf(cluster, heartbeat, "stored"); got.Reachable != want {
			t.Errorf("with the digest %q: got %+v", digest, got)
		}
	}
}

func TestAMembersProxyAndServerNameAreKept(t *testing.T) {
	s := &survey{hubID: "hub", clusterID: "id", secrets: map[string]*corev1.Secret{}}
	s.addPushed("berlin", "id", callersServer, "")
	endpoint := &clientcmdapi.Cluster{Server: callersServer, ProxyURL: "https://proxy.example", TLSServerName: "inner.example"}
	kubeconfig := kubeconfigOf("berlin", endpoint, "user", &clientcmdapi.AuthInfo{Token: "token"})
	s.secrets[kubeconfigSecret("berlin")].Data[fleet.KubeconfigKey] = must(clientcmd.Write(kubeconfig))

	d := must(decide(PushOptions{Member: Member{Name: "berlin"}, ClusterConfig: &rest.Config{Host: callersServer}}, s))
	if d.endpoint.ProxyURL != endpoint.ProxyURL || d.endpoint.TLSServerName != endpoint.TLSServerName {
		t.Errorf("got %+v", d.endpoint)
	}
}
