package process

import "os"

// SandboxMarker is a variable that is set in the sandbox of the end-to-end tests.
const SandboxMarker = "MUSTER_E2E_SANDBOX"

// Sandboxed reports whether this process runs there.
func Sandboxed() bool { return os.Getenv(SandboxMarker) != "" }
