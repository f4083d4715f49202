// Package version knows which build of Muster this is.
package version

import "runtime/debug"

// release is set by the linker for archives and images.
var release string

// String is the release, else the module version of a `go install`, else "devel".
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
