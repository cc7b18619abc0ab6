package ippool

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/netlayer/netlayer/internal/device"
	"github.com/netlayer/netlayer/internal/node/kube"
	"github.com/netlayer/netlayer/internal/node/whereabouts"
	"github.com/netlayer/netlayer/internal/testenv"
	"github.com/netlayer/netlayer/internal/testenv/devicedir"
)

const (
	lan   = `"range":"10.1.0.0/24"`
	other = `"range":"10.2.0.0/24"`
)

func TestWithTheRealWhereabouts(t *testing.T) {
	s := newScene(t)
	s.run("only pods that are gone or finished lose their addresses", onlyLeaksAreFreed)
	s.run("IPv6, two ranges and a network_name", namesAndOffsets)
	s.run("offsets that whereabouts cannot read back", farOffsets)
	s.run("a static pod's mirror", staticPods)
	s.run("a name comes back on another network", nameComesBackElsewhere)
	s.run("a name comes back during the sweep", nameComesBackMeanwhile)
	s.run("an ADD waits for the sweep's Lease", addWaits)
	s.run("stranded and missing reservations", reservations)
	s.run("a list that fails, and a cut between the writes", cuts)
	s.run("two servers at once", twoServers)
	s.run("servers, workers and failures", roles)
	s.run("usage counts what whereabouts hands out", usage)
	for seed := range uint64(3) {
		s.run(fmt.Sprint("history ", seed), func(s scene) { randomHistory(s, seed) })
	}
}

func onlyLeaksAreFreed(s scene) {
	s.start("runs", up, lan)
	s.createPod("starts", up)
	s.add("starts", "net1", lan)
	s.start("ends", up, lan)
	testenv.Must(s, s.Admin.Delete(s.Context(), podPath("ends"), ""))
	s.start("failed-unasked", up, lan)
	s.ReportStatus(s, podPath("failed-unasked"), failedUnasked)
	s.start("lost", down, lan)
	testenv.Must(s, s.Admin.Delete(s.Context(), podPath("lost"), ""))
	s.createPod("lost-failed", down)
	s.add("lost-failed", "net1", lan)
	s.ReportStatus(s, podPath("lost-failed"), failedUnasked)
	s.start("no-node", "deleted", lan)
	s.start("done", up, lan)
	s.ReportStatus(s, podPath("done"), succeeded)
	s.leak("gone", lan)
	s.patch(s.poolsPath()+"/10.1.0.0-24", `{"spec":{"allocations":{"20":{"id":"old","podref":""}}}}`)

	if got, want := s.sweep(), "freed 10.1.0.8 of pod default/done in pool 10.1.0.0-24: the pod has finished\n"+
		"freed 10.1.0.9 of pod default/gone in pool 10.1.0.0-24: the pod is gone\n"; got != want {
		s.Errorf("the log is\n%swant\n%s", got, want)
	}
	const kept = "10.1.0.1=runs 10.1.0.2=starts 10.1.0.3=ends 10.1.0.4=failed-unasked 10.1.0.5=lost " +
		"10.1.0.6=lost-failed 10.1.0.7=no-node"
	s.want(kept+" 10.1.0.20=", kept)
	testenv.WantText(s, fmt.Sprint(testenv.Value(s.ledger().Held(s.Context(), s.Admin))),
		"[{10.1.0.5 10.1.0.0-24 default/lost node-2} {10.1.0.6 10.1.0.0-24 default/lost-failed node-2} "+
			"{10.1.0.7 10.1.0.0-24 default/no-node deleted}]")

	testenv.Must(s, s.sweepWith(func(request string) bool { return strings.HasPrefix(request, "GET ") }))
	if got := s.add("next", "net1", lan).addresses[0]; got != "10.1.0.8" {
		s.Errorf("the next pod got %s", got)
	}
}

func namesAndOffsets(s scene) {
	const dual = `"network_name":"a-1","ipRanges":[{"range":"10.1.0.255-10.1.1.9/16"},` +
		`{"range":"fd00::/64","range_start":"fd00::1:0:0:0"}]`
	s.leak("gone", dual)
	s.start("runs", up, dual)
	testenv.WantText(s, s.sweep(), "freed 10.1.0.255 of pod default/gone in pool a-1-10.1.0.0-16",
		"freed fd00::1:0:0:0 of pod default/gone in pool a-1-fd00---64")
	s.want("10.1.1.0=runs fd00::1:0:0:1=runs", "a-1-10.1.1.0=runs a-1-fd00--1-0-0-1=runs")
}

// farOffsets shows what check warns of: each ADD drops the entries before it, and leaves their reservations.
func farOffsets(s scene) {
	const far = `"range":"fd00::/64","range_start":"fd00::8000:0:0:1"`
	s.start("runs", up, far)
	testenv.Must(s, s.call("DEL", s.add("gone", "net1", far)))
	s.want("fd00::8000:0:0:2=gone", "fd00--8000-0-0-1=runs fd00--8000-0-0-2=gone")
	s.sweep()
	s.want("", "fd00--8000-0-0-1=runs")

	const unreserved = far + `,"enable_overlapping_ranges":false`
	if a, b := s.add("a", "net1", unreserved), s.add("b", "net1", unreserved); a.addresses[0] != b.addresses[0] {
		s.Errorf("whereabouts now keeps %s and %s apart, so check need not warn", a.addresses, b.addresses)
	}
}

func staticPods(s scene) {
	s.leak("back-"+up, lan)
	s.leak("removed-"+up, lan)
	s.leak("lost-"+down, lan)
	s.createPod("shut-down-"+up, up)
	s.add("shut-down-"+up, "net1", lan)
	s.ReportStatus(s, podPath("shut-down-"+up), succeeded)
	pod := s.Pod(s, "default", "shut-down-"+up)
	pod.Metadata.Annotations = map[string]string{mirrorKey: "hash"}
	c := &census{map[string]kube.Pod{pod.Metadata.ID(): pod}, map[string]bool{up: true}}
	if !c.judgePod(pod.Metadata.ID()).doubtful {
		s.Error("a finished static pod is freed at the first look")
	}
	// The first pass reads twice, as it frees the finished pod's.
	s.sweepAround(3, "GET "+s.reservationsPath(), func() { s.createPod("back-"+up, up) })
	s.wantBoth("10.1.0.1=back-node-1 10.1.0.3=lost-node-2")
	testenv.WantText(s, fmt.Sprint(testenv.Value(s.ledger().Held(s.Context(), s.Admin))),
		"[{10.1.0.3 10.1.0.0-24 default/lost-node-2 node-2}]")
}

func nameComesBackElsewhere(s scene) {
	for _, name := range []string{"moved", "renamed", "same", "starts"} {
		s.leak(name, lan)
	}
	// Creation times have whole seconds.
	last := s.ledger().reservations[3].Metadata.Created
	testenv.WaitUntil(s, "the next second", func() bool { return time.Since(last) > time.Second })
	s.start("moved", up, other)
	s.createPod("renamed", up)
	s.report(s.add("renamed", "net2", lan))
	same := s.start("same", up, lan)
	s.createPod("starts", up)
	testenv.WantText(s, s.sweep(), "freed 10.1.0.1 of pod default/moved", "the new one of its name")
	s.wantBoth("10.1.0.3=same 10.1.0.4=starts 10.1.0.5=renamed 10.2.0.1=moved")

	// New sandboxes, of which the pods' statuses do not tell yet.
	testenv.Must(s, s.call("DEL", same))
	s.add("same", "net1", lan)
	s.add("moved", "net1", lan)
	s.sweep()
	s.wantBoth("10.1.0.1=same 10.1.0.2=moved 10.1.0.4=starts 10.1.0.5=renamed 10.2.0.1=moved")
}

func nameComesBackMeanwhile(s scene) {
	// With no NAD, the sweep could not restore a reservation that it had wrongly deleted.
	for _, moment := range []string{"GET " + s.leasePath(), "PATCH " + s.poolsPath()} {
		s.leak("web-0", lan)
		s.sweepAround(1, moment, func() {
			s.dropLease()
			s.start("web-0", up, lan)
		})
		s.wantBoth("10.1.0.1=web-0")
		s.forceDelete(podPath("web-0"))
	}

	// A sweep that stalls past its Lease may delete one, and then restores it.
	s.createNAD("lan", lan)
	s.sweepAround(1, "DELETE ", func() {
		s.dropLease()
		s.start("web-0", up, lan)
	})
	s.sweep()
	s.wantBoth("10.1.0.1=web-0")
}

func addWaits(s scene) {
	s.leak("web-0", lan)
	added := make(chan error, 1)
	s.sweepAround(1, "DELETE ", func() {
		s.createPod("web-0", up)
		// It gives up on the Lease only after minutes, so it is seen to wait by what it logs.
		log := s.TempDir() + "/log"
		testenv.WriteFile(s, log, "")
		b := s.newSandbox("web-0", "net1", lan+fmt.Sprintf(`,"log_level":"debug","log_file":%q`, log))
		go func() { added <- s.call("ADD", b) }()
		testenv.WaitUntil(s, "the election", func() bool {
			return strings.Contains(testenv.ReadFile(s, log), "Started leader election")
		})
		var held leaseObject
		testenv.Must(s, s.Admin.Get(s.Context(), s.leasePath(), &held))
		testenv.WantText(s, held.Spec.Holder, "netlayer-sweep-")
	})
	testenv.Must(s, <-added)
	s.wantBoth("10.1.0.1=web-0")

	// The sweep in turn takes the Lease of an ADD that was killed.
	s.forceDelete(podPath("web-0"))
	s.patch(s.leasePath(), `{"spec":{"holderIdentity":"default/web-0"}}`)
	s.sweep()
	s.wantBoth("")
}

func reservations(s scene) {
	const unreserved = other + `,"enable_overlapping_ranges":false`
	s.createNAD("lan", lan)
	s.createNAD("unreserved", unreserved)
	s.leak("gone", lan)
	s.start("pool-lost", up, lan)
	s.start("detached", up, lan)
	s.report(&sandbox{pod: "detached", ifName: "net1", addresses: []string{"192.0.2.1"}})
	s.start("lost", down, lan)
	s.start("unbooked", up, lan)
	s.start("free", up, unreserved)
	s.patch(s.poolsPath()+"/10.1.0.0-24", `{"spec":{"allocations":{"1":null,"2":null,"3":null,"4":null}}}`)
	s.forceDelete(s.reservationsPath() + "/10.1.0.5")

	testenv.WantText(s, s.sweep(), "freed the stranded reservation 10.1.0.1 of pod default/gone: the pod is gone",
		"reservation 10.1.0.3 of pod default/detached: no pool has", "restored the reservation 10.1.0.5")
	s.want("10.1.0.5=unbooked 10.2.0.1=free", "10.1.0.2=pool-lost 10.1.0.4=lost 10.1.0.5=unbooked")
}

func cuts(s scene) {
	s.leak("gone", lan)
	// These put the one pod that matters on the list's second page.
	for i := range 200 {
		s.createPod(fmt.Sprint("a-", i), up)
	}
	s.start("z", up, lan)
	for _, refused := range []func(string) bool{
		func(r string) bool { return strings.HasPrefix(r, "GET "+kube.Pods) },
		func(r string) bool { return strings.Contains(r, kube.Pods) && !strings.Contains(r, "continue=&") },
		func(r string) bool { return strings.HasPrefix(r, "GET "+kube.Nodes) },
	} {
		testenv.WantError(s, s.sweepWith(func(r string) bool { return !refused(r) }), "read the pods and nodes")
		s.wantBoth("10.1.0.1=gone 10.1.0.2=z")
	}

	testenv.WantError(s, s.sweepWith(func(r string) bool { return !strings.HasPrefix(r, "DELETE ") }), "10.1.0.1")
	s.want("10.1.0.2=z", "10.1.0.1=gone 10.1.0.2=z")
	s.sweep()
	s.wantBoth("10.1.0.2=z")
}

func twoServers(s scene) {
	s.leak("a", lan)
	s.leak("b", other)
	var logs [2]strings.Builder
	var group sync.WaitGroup
	for i := range logs {
		group.Go(func() {
			server := &sweeper{admin: s.Admin, namespace: s.namespace, log: &logs[i]}
			if err := server.sweep(s.Context(), 0); err != nil {
				s.Error(err)
			}
		})
	}
	group.Wait()
	if log := logs[0].String() + logs[1].String(); strings.Count(log, "freed") != 2 {
		s.Errorf("they logged\n%s", log)
	}
	s.wantBoth("")
}

func roles(s scene) {
	s.leak("gone", lan)
	testenv.WantText(s, testenv.Value(Sweep(s.Context(), s.boot(""), 0, io.Discard)), "only servers")
	s.wantBoth("10.1.0.1=gone")

	server := s.boot(s.Kubeconfig(s, "nobody"))
	for range 2 {
		_, err := Sweep(s.Context(), server, 0, io.Discard)
		testenv.WantError(s, err, "forbidden")
	}
	if failures := LoadFailures(server); failures.Count != 2 || !strings.Contains(failures.Last, "forbidden") {
		s.Errorf("the failures are %+v", failures)
	}

	kubeconfig, _ := server.AdminKubeconfig()
	testenv.WriteFile(s, kubeconfig, testenv.ReadFile(s, s.AdminKubeconfig))
	s.forceDelete(s.leasePath())
	s.forceDelete(whereabouts.GrantPath)
	if idle := testenv.Value(Sweep(s.Context(), server, 0, io.Discard)); idle != "" || LoadFailures(server).Count != 0 {
		s.Errorf("it says %q, and has the failures %+v", idle, LoadFailures(server))
	}
	s.wantBoth("")
	testenv.Must(s, s.Admin.Get(s.Context(), whereabouts.GrantPath, nil))
	testenv.WantText(s, testenv.Value(Sweep(s.Context(), server, 0, io.Discard)), "no address has leaked")
}

// usage fills each range until whereabouts refuses, which must be when it is shown as full.
func usage(s scene) {
	var nads []device.Object
	for i, keys := range []string{
		`"range":"10.1.0.0/29","exclude":["10.1.0.0/30","10.1.0.5","10.1.0.2/31"]`,
		`"range":"10.1.0.0/28","range_start":"10.1.0.4","range_end":"10.1.0.7"`,
		`"range":"10.1.0.0/28","range_start":"10.1.0.13","range_end":"10.1.0.9"`,
		`"range":"10.1.0.0-10.1.0.1/24","network_name":"blue"`,
		`"ipRanges":[{"range":"fd00::/126","range_start":"10.0.0.1"}]`,
	} {
		nad := devicedir.NAD(fmt.Sprint("default/n", i), ipamConfig(keys))
		nads = append(nads, nad)
		for full := false; !full; {
			for _, u := range s.ledger().Usage(Draws([]device.Object{nad})) {
				full = full || len(u.Networks) > 0 && u.Reaches(10)
			}
			err := s.call("ADD", s.newSandbox(fmt.Sprint("p", *s.sandboxes), "net1", keys))
			if full != (err != nil) {
				s.Fatalf("%s: full is %t, and ADD gives %v", keys, full, err)
			}
		}
	}
	nads = append(nads[1:], devicedir.NAD("default/twin", nads[1].Spec.Config),
		devicedir.NAD("default/huge", ipamConfig(`"range":"fd01::/48"`)))
	var got []string
	for _, u := range testenv.Value(Read(s.Context(), s.Client(s, s.NodeKubeconfig), s.namespace)).Usage(Draws(nads)) {
		got = append(got, fmt.Sprintf("%s %d/%s %s", u.Pool, u.Used, u.Usable, u.Networks))
	}
	if got, want := strings.Join(got, "\n"), `10.1.0.0-28 4/4 [default/n1 default/twin]
10.1.0.0-28 2/2 [default/n2]
10.1.0.0-29 2/6 []
blue-10.1.0.0-24 1/1 [default/n3]
fd00---126 2/2 [default/n4]
fd01---48 0/1208925819614629174706174 [default/huge]`; got != want {
		s.Errorf("the usage is\n%s\nwant\n%s", got, want)
	}
}
