package postgres

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

// installed makes a folder of programs that only tell their version.
func installed(t *testing.T, version string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	bin := filepath.Join(root, "bin")
	must(t, os.Mkdir(bin, 0o755))
	for _, name := range []string{"postgres", "initdb"} {
		must(t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\necho 'postgres (PostgreSQL) "+version+"'\n"), 0o755))
	}
	return bin
}

var offline = embedded.ProviderFunc(func(context.Context, embedded.BinaryRequest) (*embedded.Installation, error) {
	return nil, errors.New("no network")
})

func TestTheFirstInstallationThatFitsIsChosen(t *testing.T) {
	v14, v16, v18, links := installed(t, "14.9"), installed(t, "16.2 (Debian)"), installed(t, "18beta1"), t.TempDir()
	must(t, os.Symlink(filepath.Join(v16, "initdb"), filepath.Join(links, "initdb")))
	for major, want := range map[int]string{0: v16, 16: v16, 18: v18} {
		found, err := choose(t.Context(), []string{t.TempDir(), v14, links, v18}, offline, major, nil)
		if err != nil || found.bin != want {
			t.Errorf("for data of version %d: %+v, %v; want %s", major, found, err, want)
		}
	}
}

func TestTheDatasVersionIsDownloadedWhenItIsNotInstalled(t *testing.T) {
	v15 := installed(t, "15.19")
	downloads := embedded.ProviderFunc(func(_ context.Context, r embedded.BinaryRequest) (*embedded.Installation, error) {
		if r.Version != embedded.V15 {
			t.Errorf("asked for %s", r.Version)
		}
		return &embedded.Installation{Dir: filepath.Dir(v15)}, nil
	})
	if found, err := choose(t.Context(), []string{installed(t, "17.1")}, downloads, 15, nil); err != nil || found.bin != v15 {
		t.Errorf("%+v, %v", found, err)
	}
}

func TestWithNoServerToBeHadTheErrorNamesTheCommand(t *testing.T) {
	dirs := []string{installed(t, "14.9")}
	_, err := choose(t.Context(), dirs, offline, 0, nil)
	mentions(t, err, "apt-get install postgresql`", "brew install", "is version 14", "no network")
	_, err = choose(t.Context(), dirs, offline, 16, nil)
	mentions(t, err, "apt-get install postgresql-16`", "which wrote the data")
}
