package preview

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tplsync/tplsync/pkg/report"
)

func reportOf(objects ...Object) Report {
	outcome := Outcome{ComparedWith: Live, Objects: objects}
	return Report{Subscriptions: []Subscription{{Namespace: "shop", Name: "web", Action: report.Unchanged, Outcomes: []Outcome{outcome}}}}
}

func TestMarkdownFitsACommentAndKeepsDataLoss(t *testing.T) {
	for _, count := range []int{1, 100, 10_000} {
		diff := "--- a\n+++ b\n" + strings.Repeat("+"+strings.Repeat("é", 40)+"\n", 300)
		objects := make([]Object, count)
		for i := range objects {
			objects[i] = Object{Kind: "ConfigMap", Name: fmt.Sprint("map-", i), Action: report.Updated, Diff: diff}
		}
		objects = append(objects, Object{Kind: "PersistentVolumeClaim", Name: "data", Action: report.Pruned, DataLoss: "is deleted"})
		document := reportOf(objects...).Markdown()

		loss := strings.Index(document, "PersistentVolumeClaim data")
		if len(document) > MaxMarkdown || loss < 0 || loss > strings.Index(document, "map-0") {
			t.Errorf("%d objects: the document has %d bytes, and the data loss at %d", count, len(document), loss)
		}
		if isCut := strings.Contains(document, "for lack of room"); isCut != (count > 1) {
			t.Errorf("%d objects: it says that it is cut: %t", count, isCut)
		}
		if count == 100 && !strings.Contains(document, "map-99") {
			t.Error("a diff has crowded out an object")
		}
		if strings.Count(document, "<details>") != strings.Count(document, "</details>") || strings.Count(document, "```")%2 != 0 {
			t.Errorf("%d objects: a block is left open", count)
		}
	}
}

func TestMarkdownKeepsTextAsText(t *testing.T) {
	document := reportOf(Object{
		Kind: "Role", Name: "a`b", Action: report.Updated, Message: "@all ``\n/close <img>\x1b",
		Diff: "--- a\n+++ b\n ```\n+</details>\r# title\n",
	}).Markdown()
	want := "- updated `` Role a`b ``: ``` @all ``; /close <img>\\x1b ```\n" +
		"  <details><summary>diff</summary>\n  \n  ````diff\n   ```\n  +</details>\\r# title\n  ````\n  \n  </details>\n"
	if !strings.Contains(document, want) {
		t.Errorf("got:\n%s\nwant in it:\n%s", document, want)
	}
}
