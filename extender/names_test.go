package extender

import (
	"encoding/json"
	"slices"
	"testing"

	extenderv1 "k8s.io/kube-scheduler/extender/v1"
)

func FuzzNodeNamesReadAsTheLibraryDoes(f *testing.F) {
	for _, seed := range []string{
		`["a","b"]`, `["a"]`, `[]`, `[""]`, `["a", "b"]`, `["a", ",", "b"]`, `["a",null,"b"]`, `["a",1,"b"]`,
		`["a\",\"b"]`, `["\u0061"]`, "[\"\xff\"]", `"a"`, `{"a":"b"}`, `["a",["b","c"],"d"]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want []string
		var got nodeNames
		wantErr, err := json.Unmarshal(data, &want), json.Unmarshal(data, &got)
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("got the error %v, want %v", err, wantErr)
		}
		if err != nil || want == nil {
			return
		}
		var result extenderv1.ExtenderFilterResult
		if err := json.Unmarshal(got.allPass(), &result); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(got.list, want) || !slices.Equal(*result.NodeNames, want) {
			t.Errorf("read %q and passed %q, want %q", got.list, *result.NodeNames, want)
		}
	})
}
