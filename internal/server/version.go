package server

import "runtime/debug"

// Version is the module's version as the Go toolchain recorded it: a tag, or the commit.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
