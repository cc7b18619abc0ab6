package cluster

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/vishvananda/netns"
)

// process is a server that does not outlive the test binary.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func (c *Cluster) spawn(tb testing.TB, name string, args ...string) *process {
	tb.Helper()
	p := &process{cmd: exec.Command(name, args...), log: filepath.Join(c.dir, name+".log"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	check(tb, err)
	defer log.Close()
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = c.dir, log, log
	// Fewer collections make for a quicker start.
	p.cmd.Env = append(os.Environ(), "GOGC=400")
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started := make(chan error)
	go func() {
		defer close(p.exited)
		// The signal comes when the parent thread ends, so this one stays until the process has.
		err := c.enter()
		if err == nil {
			err = p.cmd.Start()
		}
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // It only ever ends by being killed.
		}
	}()
	check(tb, <-started)
	return p
}

func (p *process) kill() {
	if p != nil {
		_ = p.cmd.Process.Kill() // It may be gone already.
		<-p.exited
	}
}

// enter moves the goroutine into the cluster's network namespace for good, on a thread that ends with it.
func (c *Cluster) enter() error {
	runtime.LockOSThread()
	if c.netNS == "" {
		return nil
	}
	target, err := netns.GetFromPath(c.netNS)
	if err != nil {
		return err
	}
	defer target.Close()
	return netns.Set(target)
}

// Dial connects from inside the cluster's network namespace. It suits kube.Client.
func (c *Cluster) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err = c.enter(); err == nil {
			conn, err = new(net.Dialer).DialContext(ctx, network, address)
		}
	}()
	<-done
	return conn, err
}
