package render

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/gang"
)

// reasons reads the constants from the source, so that a new one cannot be forgotten.
func reasons(t *testing.T) (all []gang.Reason) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "../../gang/phase.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok {
			if kind, ok := spec.Type.(*ast.Ident); ok && kind.Name == "Reason" {
				all = append(all, gang.Reason(strings.Trim(spec.Values[0].(*ast.BasicLit).Value, `"`)))
			}
		}
	}
	if !slices.Contains(all, gang.ReasonNoRoom) {
		t.Fatalf("the reasons have moved: found only %v", all)
	}
	return all
}

func TestEveryReasonHasAdvice(t *testing.T) {
	for _, reason := range reasons(t) {
		if _, ok := advice[reason]; !ok {
			t.Errorf("%s has no advice, not even that none is needed", reason)
		}
	}
}

func TestTroubleshootingHasAnEntryForEveryReasonAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../../docs/troubleshooting.md")
	if err != nil {
		t.Fatal(err)
	}
	var entries []gang.Reason
	for _, match := range regexp.MustCompile(`(?m)^### (\w+)\n\n[^#\n]`).FindAllSubmatch(page, -1) {
		entries = append(entries, gang.Reason(match[1]))
	}
	all := reasons(t)
	for _, reason := range all {
		if !slices.Contains(entries, reason) {
			t.Errorf("docs/troubleshooting.md has no entry for %s", reason)
		}
	}
	for _, entry := range entries {
		if !slices.Contains(all, entry) {
			t.Errorf("docs/troubleshooting.md has an entry for %s, which is no reason", entry)
		}
	}
}
