package dhcp

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/netlayer/netlayer/internal/node/upstream"
)

const listenFD = 3

// startUpstream runs the plugin's own daemon on our socket, and sends why it has ended.
func startUpstream(ctx context.Context, stderr io.Writer) (ended <-chan error, err error) {
	// It takes the socket only if LISTEN_PID is its own, which is known only after the fork.
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", `LISTEN_PID=$$ exec "$@"`, "sh", upstreamBinary, "daemon",
		// It unlinks this path when it stops, so it must not be the socket's.
		"-socketpath", runDir+"/unused",
		// Longer than a switch port's 30 s of spanning tree, and shorter than the kubelet's timeout.
		"-resendtimeout", "50s", "-timeout", "3s", "-resendmax", "8s")
	unix.CloseOnExec(listenFD)
	cmd.ExtraFiles = []*os.File{os.NewFile(listenFD, SocketPath)}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	log, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	end := make(chan error, 1)
	go func() { end <- supervise(cmd, log, stderr) }()
	return end, nil
}

// supervise ends the daemon when it starts to rebind a lease: if that failed, it would switch the pod's interface off
// for good. The service's next start asks for as long as it takes.
func supervise(cmd *exec.Cmd, log io.Reader, stderr io.Writer) error {
	rebinding := false
	for lines := bufio.NewScanner(log); !rebinding && lines.Scan(); {
		fmt.Fprintln(stderr, lines.Text())
		rebinding = upstream.IsDHCPRebinding(lines.Text())
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	if rebinding {
		return errors.New("a DHCP server has stopped renewing a lease, so all are asked for anew")
	}
	return fmt.Errorf("%s ended: %s", upstreamBinary, cmd.ProcessState)
}
