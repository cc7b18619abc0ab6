// Package emulator provides a qemu that has an SR-IOV card, and a kernel that drives it.
package emulator

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/netlayer/netlayer/internal/testenv"
)

//go:embed unpack.sh
var unpack string

// Dir holds qemu, vmlinuz and initramfs.cpio, which has no init. The first call needs a Debian mirror.
func Dir(tb testing.TB) string {
	tb.Helper()
	testenv.Tools(tb, "mmdebstrap", "busybox", "unshare")
	cache := filepath.Join(testenv.Value(os.UserCacheDir()), "netlayer-test-emulator")
	testenv.Must(tb, os.MkdirAll(cache, 0o755))
	lock := testenv.Value(os.Open(cache))
	defer lock.Close()
	testenv.Must(tb, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	dir := filepath.Join(cache, fmt.Sprintf("%.8x", sha256.Sum256([]byte(unpack))))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	for _, old := range testenv.Value(os.ReadDir(cache)) {
		testenv.Must(tb, os.RemoveAll(filepath.Join(cache, old.Name())))
	}
	testenv.Must(tb, os.Mkdir(dir+".new", 0o755))
	testenv.Output(tb, exec.Command("unshare", "--mount", "sh", "-c", unpack, "unpack.sh", dir+".new"))
	testenv.Must(tb, os.Rename(dir+".new", dir))
	return dir
}

// KernelOptions save an emulated CPU work, and keep the kernel from distrusting its uneven clock.
//
// They also give it the rate of the time stamp counter, which qemu passes through. On a busy host the guest's own
// measurement can be wrong tenfold, and so its clock. BogoMIPS are twice that rate in MHz.
func KernelOptions(tb testing.TB) string {
	tb.Helper()
	var bogoMIPS float64
	_, rest, _ := strings.Cut(testenv.ReadFile(tb, "/proc/cpuinfo"), "bogomips")
	if _, err := fmt.Sscanf(rest, " : %f", &bogoMIPS); err != nil {
		tb.Fatalf("/proc/cpuinfo: bogomips: %v", err)
	}
	return fmt.Sprintf("tsc_early_khz=%.0f no_timer_check tsc=reliable nowatchdog mitigations=off norandmaps nokaslr "+
		"randomize_kstack_offset=0 init_on_alloc=0 hardened_usercopy=off lsm=capability audit=0 psi=0 preempt=none "+
		"cryptomgr.notests", bogoMIPS*1000/2)
}
