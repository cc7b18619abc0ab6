package publish

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/registry"
)

const passphrase = "key-Pa55phrase"

// newKey returns a directory with cosign.key and cosign.pub.
func newKey(t *testing.T) string {
	t.Helper()
	testenv.Tools(t, "cosign")
	cmd := exec.Command("cosign", "generate-key-pair")
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "COSIGN_PASSWORD="+passphrase)
	testenv.Output(t, cmd)
	return cmd.Dir
}

// verifier is a device that has the files of docs/signing.md, with skopeo for bootc.
type verifier struct {
	*testing.T
	skopeo, home string
}

// findSkopeo skips Debian 12's, which has sigstore patched out.
func findSkopeo(t *testing.T) string {
	t.Helper()
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		skopeo := filepath.Join(dir, "skopeo")
		if help, _ := exec.Command(skopeo, "--help").Output(); strings.Contains(string(help), "generate-sigstore-key") {
			return skopeo
		}
	}
	testenv.Missing(t, "a skopeo with sigstore, 1.11 or later")
	return ""
}

func newVerifier(t *testing.T, host, mirror, key string) verifier {
	t.Helper()
	page := strings.NewReplacer(
		"registry.example.com", host, "mirror.example.com", mirror, "/usr/share/pki/edge.pub",
		filepath.Join(key, "cosign.pub"),
	).Replace(testenv.ReadFile(t, testenv.Repo(t, "docs", "signing.md")))
	block := func(language string) string {
		return regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindStringSubmatch(page)[1]
	}
	return verifier{t, findSkopeo(t), testenv.WriteFiles(t, map[string]string{
		".config/containers/policy.json":            block("json"),
		".config/containers/registries.d/edge.yaml": block("yaml"),
		"mirror.conf": block("ini"),
	})}
}

func (v verifier) copy(args ...string) *exec.Cmd {
	cmd := exec.Command(v.skopeo,
		append([]string{"copy", "--quiet", "--src-tls-verify=false", "--dest-tls-verify=false"}, args...)...)
	cmd.Env = append(os.Environ(), "HOME="+v.home, "XDG_CONFIG_HOME=", "CONTAINERS_POLICY_JSON=")
	return cmd
}

func (v verifier) pull(reference string, flags ...string) *exec.Cmd {
	return v.copy(append(flags, "docker://"+reference, "dir:"+v.TempDir())...)
}

func attachment(host, digest string) string {
	return host + "/edge/factory:" + strings.Replace(digest, ":", "-", 1) + ".sig"
}

func TestSignature(t *testing.T) {
	s, host := onRegistry(t)
	var unreachable atomic.Bool
	origin := startProxy(t, host, func(w http.ResponseWriter, r *http.Request) bool {
		return unreachable.Load() && respondWith(http.StatusServiceUnavailable)(w, r)
	}).Host
	mirror, key, wrongKey := startDockerRegistry(t, "", ""), newKey(t), newKey(t)
	device := newVerifier(t, origin, mirror, key)
	sign := "--sign-by-sigstore-private-key=" + filepath.Join(key, "cosign.key")
	signed, mirrored := origin+"/edge/factory:1", mirror+"/edge/factory:1"

	stderr := fails(t,
		s.command(plainHTTP, sign, "--sign-passphrase-file", s.write("wrong", "not-"+passphrase), signed), 1,
		"load the key")
	if strings.Contains(stderr, passphrase) {
		t.Errorf("the passphrase was printed:\n%s", stderr)
	}
	stderr = fails(t, s.command(plainHTTP, strings.TrimSuffix(sign, "key")+"pub", signed), 1, "public key")
	if strings.Contains(stderr, "passphrase") {
		t.Errorf("no passphrase helps with a public key:\n%s", stderr)
	}
	unsigned := s.publish(plainHTTP, signed)
	fails(t, device.pull(signed), 1, "A signature was required")

	if got := s.publish(plainHTTP, sign, "--sign-passphrase-file", s.write("right", passphrase+"\r\n"),
		signed); got != unsigned {
		t.Errorf("signing changed the digest from %s to %s", unsigned, got)
	}
	testenv.Output(t, device.pull(signed))
	testenv.Output(t, device.pull(origin+"/edge/factory@"+unsigned))
	fails(t, newVerifier(t, origin, mirror, wrongKey).pull(signed), 1, "Source image rejected", "invalid signature")

	// Another tag gets a signature beside the first, and the same tag gets no second one.
	s.env = append(s.env, "COSIGN_PASSWORD="+passphrase)
	s.publish(plainHTTP, origin+"/edge/factory:stable")
	fails(t, device.pull(origin+"/edge/factory:stable"), 1, "is not accepted")
	for _, tag := range []string{signed, origin + "/edge/factory:stable"} {
		printed, err := s.command(plainHTTP, sign, tag).CombinedOutput()
		testenv.Must(t, err)
		testenv.WantText(t, string(printed), "--enforce-container-sigpolicy "+tag, "leave out --enforce")
	}
	testenv.Output(t, device.pull(origin+"/edge/factory:stable"))
	if signatures := layersOf(attachment(origin, unsigned)); len(signatures) != 2 {
		t.Errorf("the image has %d signatures, want one for each tag", len(signatures))
	}

	testenv.Output(t, device.copy("--all", "--preserve-digests", "docker://"+signed, "docker://"+mirrored))
	unreachable.Store(true)
	testenv.Output(t, device.pull(mirrored))
	fails(t, newVerifier(t, origin, mirror, wrongKey).pull(mirrored), 1, "invalid signature")
	testenv.Must(t, os.Rename(filepath.Join(device.home, "mirror.conf"),
		filepath.Join(device.home, ".config/containers/registries.conf")))
	testenv.Output(t, device.pull(signed))
}

func TestSignedIndex(t *testing.T) {
	s, host := onRegistry(t)
	registry.Push(t, s.base, registry.BaseIndex())
	key, signed := newKey(t), host+"/edge/factory:1"
	sign := "--sign-by-sigstore-private-key=" + filepath.Join(key, "cosign.key")
	s.env = append(s.env, "COSIGN_PASSWORD="+passphrase)

	wantTagUnchanged := guardTag(t, signed)
	refusing := startProxy(t, host, func(w http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".sig") &&
			respondWith(http.StatusForbidden)(w, r)
	}).Host
	fails(t, s.command(plainHTTP, sign, refusing+"/edge/factory:1"), 1, "sign: ")
	wantTagUnchanged()

	// The pipeline knows the registry by another name than the devices do.
	inside := startProxy(t, host, nil).Host
	digest := s.publish(plainHTTP, sign, "--arch=amd64,arm64", "--sign-identity="+signed, inside+"/edge/factory:1")
	device := newVerifier(t, host, refusing, key)
	testenv.Output(t, device.pull(signed, "--all"))
	if _, err := crane.Digest(attachment(host, digest)); err != nil {
		t.Errorf("the index itself has no signature: %v", err)
	}

	// As a base, an image passes that policy only if it is signed.
	next := newSite(t, signed)
	next.editNetwork(20)
	next.env = append(next.env, goEnvironment(t)...)
	next.env = append(next.env, "HOME="+device.home, "XDG_CONFIG_HOME=")
	next.publish(plainHTTP, host+"/edge/factory:2")
	next.base = host + "/edge/factory:2"
	next.editNetwork(10)
	fails(t, next.command(plainHTTP, "oci:site"), 1, "policy.json does not accept it", "signature was required")
}

func TestPolicyLetsEmbeddedImagesIn(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	testenv.Tools(t, "unshare")
	host, dir := startDockerRegistry(t, "", ""), t.TempDir()
	pod := registry.Push(t, host+"/pods/dns:1", registry.BaseImage(runtime.GOARCH))
	device := newVerifier(t, host, "mirror.example.com", dir)
	fails(t, device.pull(pod), 1, "rejected by policy")

	// The first copy is made when the base is built, and the second before MicroShift starts.
	embedded, stored := "dir:"+dir+"/embedded", fmt.Sprintf("containers-storage:[vfs@%s/root+%[1]s/run]%s", dir, pod)
	testenv.Output(t, device.copy("--insecure-policy", "--preserve-digests", "docker://"+pod, embedded))
	testenv.Output(t, testenv.Wrap(device.copy("--preserve-digests", embedded, stored), "unshare", "--mount"))
	testenv.Output(t, testenv.Wrap(device.copy(stored, "dir:"+t.TempDir()), "unshare", "--mount"))
}

func TestSigningWithCosign(t *testing.T) {
	s, host := onRegistry(t)
	registry.Push(t, s.base, registry.BaseIndex())
	key, signed := newKey(t), host+"/edge/factory:1.0.0"
	s.publish(plainHTTP, "--arch=amd64,arm64", "--digestfile="+filepath.Join(key, "digest"), signed)
	device := newVerifier(t, host, "mirror.example.com", key)
	fails(t, device.pull(signed), 1, "A signature was required")

	// By default cosign would contact Sigstore's services. Go takes no proxy to loopback.
	outside := startProxy(t, host, respondWith(http.StatusForbidden))
	documented := regexp.MustCompile("(?s)```sh\n(cosign sign .*?)```").
		FindStringSubmatch(testenv.ReadFile(t, testenv.Repo(t, "docs", "signing.md")))[1]
	cmd := exec.Command("sh", "-ec", strings.ReplaceAll(documented, "registry.example.com", host))
	cmd.Dir, cmd.Env = key, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + key, "COSIGN_PASSWORD=" + passphrase,
		"HTTPS_PROXY=http://" + outside.Host, "HTTP_PROXY=http://" + outside.Host,
	}
	testenv.Output(t, cmd)
	testenv.Output(t, device.pull(signed, "--all"))
	if requests := outside.TakeRequests(); len(requests) > 0 {
		t.Errorf("cosign asked for %v", requests)
	}
}

func TestWhereThePolicyIsFound(t *testing.T) {
	s, _ := onRegistry(t)
	testenv.Tools(t, "podman") // Its packages make the two directories of the system.
	const reject = `{"default": [{"type": "reject"}]}`
	flag, variable := s.write("flag.json", reject), s.write("variable.json", reject)
	xdg, home := s.write("xdg/containers/policy.json", reject), s.write("home/.config/containers/policy.json", reject)
	s.env = append(s.env, "CONTAINERS_POLICY_JSON="+variable, "XDG_CONFIG_HOME="+s.dir+"/xdg", "HOME="+s.dir+"/home")
	system := "/etc/containers /usr/share/containers"
	wantPolicy := func(file string, flags ...string) {
		t.Helper()
		cmd := testenv.Wrap(s.command(append(flags, plainHTTP, "oci:site")...), "sh", "-ec",
			`for dir in $0; do cp flag.json "$dir/policy.json"; done; exec "$@"`, system)
		fails(t, testenv.OnSmallDisk(t, "/etc/containers", "1m",
			testenv.OnSmallDisk(t, "/usr/share/containers", "1m", cmd)), 1, file)
	}
	wantPolicy(flag, "--signature-policy="+flag)
	wantPolicy(variable)
	for _, step := range [][2]string{
		{"CONTAINERS_POLICY_JSON=absent.json", "absent.json"},
		{"CONTAINERS_POLICY_JSON=", xdg},
		{"XDG_CONFIG_HOME=" + s.dir, home},
		{"XDG_CONFIG_HOME=", home},
		{"HOME=" + s.dir, "/etc/containers/policy.json"},
	} {
		s.env = append(s.env, step[0])
		wantPolicy(step[1])
	}
	system = "/usr/share/containers"
	wantPolicy("/usr/share/containers/policy.json")
}

// goEnvironment keeps Go's directories where they are when HOME changes.
func goEnvironment(t *testing.T) (env []string) {
	for _, name := range []string{"GOPATH", "GOCACHE", "GOENV"} {
		env = append(env, name+"="+strings.TrimSpace(testenv.Run(t, "go", "env", name)))
	}
	return env
}

// go install, with no tags, makes such a build.
func TestBuildWithoutTags(t *testing.T) {
	s, host := onRegistry(t)
	want := s.publish(plainHTTP, host+"/site:1")
	s.binary = filepath.Join(t.TempDir(), "netlayer")
	build := exec.Command("go", "build", "-trimpath", "-tags=", "-o", s.binary, "./cmd/netlayer")
	build.Dir, build.Env = testenv.Repo(t), append(os.Environ(), "CGO_ENABLED=0")
	testenv.Output(t, build)

	policy := func(requirement string) string {
		return "--signature-policy=" + s.write("policy.json", fmt.Sprintf(
			`{"default": [{"type": "insecureAcceptAnything"}], "transports": {"docker": {%q: [%s]}}}`,
			host, requirement))
	}
	if got := s.publish(plainHTTP, policy(`{"type": "insecureAcceptAnything"}`), host+"/site:1"); got != want {
		t.Errorf("the digest is %s, want %s", got, want)
	}
	fails(t, s.command(plainHTTP, policy(`{"type": "sigstoreSigned", "keyPath": "/key"}`), "oci:site"), 1,
		"policy.json", testenv.BuildTags)
	fails(t, s.command(plainHTTP, "containers-storage:localhost/site:1"), 1, testenv.BuildTags)
}
