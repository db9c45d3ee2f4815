package main

import (
	"fmt"
	"os"
	"runtime"

	"github.com/prometheus/procfs"
)

// CPU time and memory are read from /proc. They are zero on a system without /proc.

func describeMachine() string {
	text := fmt.Sprintf("%d cores, %s/%s, %s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return text + "; CPU time and memory are measured only on Linux"
	}
	if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 {
		text += ", " + cpus[0].ModelName
	}
	if load, err := fs.LoadAvg(); err == nil {
		text += fmt.Sprintf(", load average %.2f", load.Load1)
	}
	return text
}

// cpuTimes are in seconds. stolen is the time for which a virtual machine's host ran something else in its place.
type cpuTimes struct{ server, postgres, simulator, bench, stolen float64 }

func (r *rig) cpu() (times cpuTimes) {
	const ticksPerSecond = 100
	all, _ := procfs.AllProcs()
	for _, p := range all {
		switch stat, err := p.Stat(); {
		case err != nil:
		case p.PID == r.server.PID():
			times.server = stat.CPUTime()
		case p.PID == r.simulator.PID():
			times.simulator = stat.CPUTime()
		case p.PID == os.Getpid():
			times.bench = stat.CPUTime()
		case p.PID == r.postmaster || stat.PPID == r.postmaster:
			times.postgres += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
		}
	}
	if fs, err := procfs.NewDefaultFS(); err == nil {
		machine, _ := fs.Stat()
		times.stolen = machine.CPUTotal.Steal
	}
	return times
}

func (c cpuTimes) since(before cpuTimes) cpuTimes {
	return cpuTimes{
		c.server - before.server, c.postgres - before.postgres, c.simulator - before.simulator, c.bench - before.bench,
		c.stolen - before.stolen,
	}
}

// per divides the CPU times by the number of operations.
func (c cpuTimes) per(operations int) string {
	ms := 1000 / float64(operations)
	return fmt.Sprintf("%.2f ms: server %.2f, PostgreSQL %.2f, simulator %.2f, load generator %.2f; stolen by the host %.2f",
		(c.server+c.postgres+c.simulator+c.bench)*ms, c.server*ms, c.postgres*ms, c.simulator*ms, c.bench*ms, c.stolen*ms)
}

// peakMegabytes is the most memory that the server has had resident.
func (r *rig) peakMegabytes() float64 {
	p, err := procfs.NewProc(r.server.PID())
	if err != nil {
		return 0
	}
	status, _ := p.NewStatus()
	return float64(status.VmHWM) / 1e6
}
