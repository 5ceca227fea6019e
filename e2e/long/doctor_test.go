package long

import (
	"fmt"
	"net"
	"testing"

	"wherry.dev/wherry/e2e/cluster"
)

func TestAClusterOnOtherRangesServesAndKeepsThem(t *testing.T) {
	in := newInstallation(t, newUser(t), checkout, "ranges")
	in.settings = append(in.settings, "WHERRY_POD_RANGE=100.99.8.0/22", "WHERRY_SERVICE_RANGE=100.98.4.0/22")
	in.start()
	u := in.NewUser(t)
	port := u.FreePort()
	u.Deploy(cluster.Deployment("web", 2), cluster.LoadBalancer("web", port))
	u.Run(cluster.Pod{Name: "client"})
	u.Expect(u.Pod("client").Status.PodIP, "100.99.")
	u.Expect(u.Kubectl("get", "service", "web"), " 100.98.")
	if answerers := u.Answerers("client", fmt.Sprint("http://web:", port)); len(answerers) != 2 {
		t.Errorf("only %v answered", answerers)
	}
	u.Expect(in.run(`kubectl --tls-server-name 100.98.4.1 get service kubernetes`), "100.98.4.1")

	in.run("docker volume create --label wherry.dev/role=claim --label wherry.dev/cluster=" + in.name + " " + in.name + "_stray")
	u.Expect(in.try("wherry doctor").Stdout, "cluster "+in.name+" has 127.0.0.1:", "docker volume rm "+in.name+"_stray")
	u.Expect(in.try("wherry doctor --kubeconfig "+cluster.NewUser(t).Kubeconfig()).Stdout, "volumes skipped")

	stopVisiting := u.KeepVisiting(port)
	u.Expect(in.try("WHERRY_POD_RANGE=100.97.0.0/16 docker compose run --rm --no-deps init").Output(), "was made with WHERRY_POD_RANGE=100.99.8.0/22", "make clean")
	u.Check(stopVisiting())
}

func TestDoctorFindsWhatIsInTheWayBeforeAClusterIsUp(t *testing.T) {
	u := newParallelUser(t)
	in := newInstallation(t, u, checkout, "doctor")
	u.Expect(in.try("wherry doctor").Stdout, "engine ok Docker Engine", "is free for the API", "free of", "ranges ok")

	server := "WHERRY_PUBLIC_HOST=wherry.test WHERRY_API_LISTEN=" + in.HostAddress
	u.Expect(in.try(server+" wherry doctor").Stdout, in.HostAddress+":7443 is free for other hosts", in.HostAddress+":80", in.HostAddress+":443")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	u.Check(err)
	defer listener.Close()
	subnet := docker(t, "network", "inspect", "--format", "{{(index .IPAM.Config 0).Subnet}}", project+"_default")
	result := in.try(fmt.Sprintf("WHERRY_API_PORT=%d WHERRY_POD_RANGE=%s wherry doctor", listener.Addr().(*net.TCPAddr).Port, subnet))
	u.Expect(result.Stdout, "for the API, is taken", "set WHERRY_API_PORT", "the Docker network "+project+"_default", "Set WHERRY_POD_RANGE=")
	u.Check(cluster.Unless(result.Code == 1, "it ended with %d", result.Code))
	u.Expect(in.try("DOCKER_HOST=unix://"+t.TempDir()+"/absent wherry doctor -o json").Stdout, `"level": "problem"`, "Start Docker", `"check": "ranges"`)
}
