// Package process builds Berth's programs and runs them as real processes, for
// tests and benchmarks.
package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	patience = 2 * time.Minute
	// keptOutput limits how much of a process's output is kept in memory.
	keptOutput = 4 << 20
)

// Build compiles cmd/NAME into the directory and returns the program's path.
// The working directory must be inside the module.
func Build(ctx context.Context, dir, name string) (string, error) {
	program := filepath.Join(dir, name)
	// Debug information would be a third of the time that linking takes.
	//nolint:gosec // The name is a constant of the caller's.
	output, err := exec.CommandContext(ctx, "go", "build", "-ldflags=-w", "-o", program,
		"github.com/berth/berth/cmd/"+name).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", name, err, output)
	}
	return program, nil
}

// Process is a running program that serves HTTP.
type Process struct {
	// URL is the first loopback address that the program printed.
	URL string

	command *exec.Cmd
	exited  chan struct{}
	err     error

	mu     sync.Mutex
	output bytes.Buffer
}

var loopbackURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+\b`)

// Start runs the program and waits until it prints where it listens. The program inherits no BERTH_ variable; it gets only
// those in env, whose entries are NAME=value.
func Start(ctx context.Context, program string, env []string, args ...string) (*Process, error) {
	//nolint:gosec // Running the caller's program is the point.
	p := &Process{command: exec.CommandContext(context.WithoutCancel(ctx), program, args...), exited: make(chan struct{})}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "BERTH_") })
	p.command.Env, p.command.Stdout, p.command.Stderr = slices.Concat(inherited, env), p, p
	// A killed process may leave a child that keeps the output pipe open, so the wait for the output has a limit.
	p.command.WaitDelay = time.Second
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = p.command.Wait()
		close(p.exited)
	}()
	var err error
	p.URL, err = p.Await(ctx, loopbackURL)
	if err != nil {
		p.Kill()
		return nil, err
	}
	return p, nil
}

// Await waits until the output matches, and returns the match's last group.
func (p *Process) Await(ctx context.Context, pattern *regexp.Regexp) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for over := false; ; {
		if match := pattern.FindStringSubmatch(p.Output()); match != nil {
			return match[len(match)-1], nil
		}
		if over {
			return "", fmt.Errorf("%s never printed %s:\n%s", p.command, pattern, p.Output())
		}
		select {
		case <-p.exited:
			over = true
		case <-ctx.Done():
			over = true
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Write collects the program's output.
func (p *Process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.output.Len() > keptOutput {
		p.output.Next(keptOutput / 2)
	}
	return p.output.Write(text)
}

// Output returns what the program has printed to standard output and standard error.
func (p *Process) Output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

// PID returns the process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Signal sends the process a signal, such as SIGSTOP.
func (p *Process) Signal(signal os.Signal) error { return p.command.Process.Signal(signal) }

// Stop sends SIGTERM and returns how the process ended. It may be called twice.
func (p *Process) Stop() error {
	_ = p.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
		return p.err
	case <-time.After(patience):
		p.Kill()
		return errors.New("it did not stop on SIGTERM")
	}
}

// Kill sends SIGKILL and waits until the process has exited.
func (p *Process) Kill() {
	_ = p.command.Process.Kill()
	<-p.exited
}
