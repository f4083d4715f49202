package wire

// Bagua's operator injected the env:// four and wrote launcher flags into the
// command. Its launcher is a fork of torchrun, so PET_* stands in for the flags.
func init() { register("bagua", torch()) }
