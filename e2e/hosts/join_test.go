package hosts

import (
	"regexp"
	"strings"
	"testing"
)

// belongings lists what an engine has of any cluster.
const belongings = "for kind in 'container ls -a' 'volume ls' 'network ls'; do docker $kind -q -f label=wherry.dev/cluster; done"

func (s *site) refuseBadTokens(t *testing.T) {
	brief := s.laptop.run(t, "wherry node token east --ttl 1s")
	download, _, _ := strings.Cut(brief, " | ")
	s.east.await(t, "! "+download+" -o /dev/null", "401")
	s.east.expectRefusal(t, brief, "401")

	command := s.laptop.run(t, "wherry node token east")
	otherKey := regexp.MustCompile(`sha256//[^']+`).ReplaceAllString(command, "sha256//"+strings.Repeat("A", 43)+"=")
	s.east.expectRefusal(t, otherKey, "does not match pinned public key")
	otherAuthority := regexp.MustCompile(`[0-9a-f]{64}\.east'$`).ReplaceAllString(command, strings.Repeat("0", 64)+".east'")
	s.east.expectRefusal(t, otherAuthority, "is not the cluster that the token is from")
	if left := s.east.run(t, belongings); left != "" {
		t.Errorf("the host has %s", left)
	}
	s.server.expectRefusal(t, command, "this host runs a cluster named")
}

func (s *site) join(t *testing.T) {
	s.joinEast = s.laptop.run(t, "wherry node token east")
	s.east.expect(t, s.joinEast, "node/east joined, at 192.0.2.20")
	s.west.expectRefusal(t, s.joinEast, "has joined from another host")
	joinWest := s.laptop.run(t, "wherry node token west --server "+serverAddress+" --label topology.kubernetes.io/zone=b")
	s.east.expectRefusal(t, joinWest, "this host is node east")
	s.west.expect(t, joinWest, "node/west joined, at 192.0.2.30")
	s.laptop.run(t, "wherry node add near")

	s.laptop.expect(t, "kubectl get nodes -o wide -l topology.kubernetes.io/zone=b,kubernetes.io/os=linux", "west Ready", "10.243.1.2 192.0.2.30")
	s.laptop.await(t, "wherry status", "east", "west")
	s.east.expectRefusal(t, "ip -d link | grep vxlan")
}

func (s *site) joinAgain(t *testing.T) {
	const pods, agent = "docker ps -q -f label=wherry.dev/pod-uid", "docker ps -q -f label=wherry.dev/role=agent"
	before, first := s.east.run(t, pods), s.east.run(t, agent)
	s.east.run(t, s.joinEast)
	if s.east.run(t, agent) != first {
		t.Error("the same command has replaced the agent")
	}
	s.east.run(t, s.laptop.run(t, "wherry node token east"))
	if after := s.east.run(t, pods); after != before || s.east.run(t, agent) == first {
		t.Errorf("want a new agent and the same pods, but the pods were %q and are %q", before, after)
	}
	s.east.expectRefusal(t, s.joinEast, "401")

	s.server.run(t, `ip address add "$1/24" dev eth0`, secondAddress)
	s.west.run(t, s.laptop.run(t, "wherry node token west --server "+secondAddress))
	s.awaitServing(t)
}

// clearAway runs a command that removes a node. Whether the engine has miscounted a volume's mounts depends on
// the order in which it started containers after the power cut. If it has, the advice must work.
func (m *machine) clearAway(t *testing.T, command, want string) {
	t.Helper()
	result := m.try(t, command)
	if strings.Contains(result.Output(), "restart the engine") {
		t.Log(result.Output())
		m.stopEngine(t)
		m.startEngine(t)
		result = m.try(t, command)
	}
	if result.Code != 0 || !strings.Contains(result.Output(), want) {
		t.Fatalf("on %s, want %q from `%s`, which ended with %d: %s", m.name, want, command, result.Code, result.Output())
	}
}

func (s *site) leave(t *testing.T) {
	// This host has not cleared away the node that it was.
	s.laptop.run(t, "wherry node rm --force west")
	s.west.clearAway(t, s.laptop.run(t, "wherry node token west"), "node/west joined")
	for _, m := range []*machine{s.west, s.east} {
		printed := strings.Split(s.laptop.run(t, "wherry node rm --force "+m.name), "\n")
		m.clearAway(t, printed[len(printed)-1], "node/"+m.name+" has left")
	}
	if left := s.west.run(t, belongings); left != "" {
		t.Errorf("the host still has %s", left)
	}
	s.server.await(t, "! ss -Hlun | grep :4789")
	s.laptop.expect(t, in("on-node-1", "get http://"+s.addressOf(t, "on-near")+":8080 1"), "on-near")
}
