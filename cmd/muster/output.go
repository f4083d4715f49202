package main

import (
	"encoding/json"
	"fmt"
	"io"

	"sigs.k8s.io/yaml"
)

// report is what a command prints as text, or with -o as data.
type report interface{ WriteText(io.Writer) error }

func writeAs(w io.Writer, format string, r report) (err error) {
	var data []byte
	switch format {
	case "", "text":
		return r.WriteText(w)
	case "json":
		data, err = json.MarshalIndent(r, "", "    ")
		data = append(data, '\n')
	case "yaml":
		data, err = yaml.Marshal(r)
	default:
		err = fmt.Errorf("--output is %q: expected text, json or yaml", format)
	}
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
