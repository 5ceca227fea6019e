package faults

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"wherry.dev/wherry/e2e/cluster"
)

// The cluster moves to a synchronous standby, and then back to the old primary, which has none of
// what was written meanwhile.
func TestOutageWithAFailoverAndAnOlderDatabase(t *testing.T) {
	s := newStack(t)
	primary := s.containers(postgres)[0]
	s.useDatabase("postgres://wherry@postgres,standby/wherry")
	t.Cleanup(func() { s.useDatabase("") })
	standby := s.startStandby(primary)
	app := s.deployApplication()

	run := s.startClients(1)
	s.awaitReconciliation()
	s.docker("kill", primary)
	s.sql(standby, "SELECT pg_promote()")
	promoted := run.Elapsed()
	s.awaitAPI()
	s.Deploy(cluster.Deployment("lost", 1), cluster.ConfigMap("lost", "soon"))
	record, summary := s.judge(run)
	t.Logf("writes resumed %s after the standby's promotion\n%s", rounded(firstWriteAfter(record, promoted)), summary)

	_, lost, _ := strings.Cut(cluster.App(&s.Pods("lost")[0]).ContainerID, "://")
	served := s.revision()
	gateways := s.containers(gateway)
	s.all("kill", append(gateways, standby))
	s.docker("start", primary)
	s.Until("the old primary is up", func() error {
		result := cluster.Try(t, s.command("exec", primary, "pg_isready"))
		return cluster.Unless(result.Code == 0, "%s", result.Output())
	})
	s.requireStandby(primary, "")
	s.all("start", gateways)
	s.awaitAPI()

	s.Expect(s.Try("get", "configmap", "lost").Output(), "NotFound")
	if now := s.revision(); now <= served {
		t.Errorf("the cluster is at revision %d again, and has served %d", now, served)
	}
	watch := s.Request(http.MethodGet, fmt.Sprintf("/api/v1/namespaces/%s/configmaps?watch=true&timeoutSeconds=5&resourceVersion=%d", s.Namespace, served), "")
	s.Expect(watch.Body, `"type":"ERROR"`, `"code":410`)
	s.Until("the agent has stopped the pod that the database does not know", func() error {
		return cluster.Unless(s.docker("ps", "--quiet", "--filter", "id="+lost) == "", "it runs")
	})
	s.Deploy(cluster.Deployment("lost", 2), cluster.Service("lost"))
	app.expectUndisturbed()
}

func (s stack) revision() int64 {
	list, err := s.CoreV1().Secrets(s.Namespace).List(s.t.Context(), metav1.ListOptions{})
	s.Check(err)
	revision, err := strconv.ParseInt(list.ResourceVersion, 10, 64)
	s.Check(err)
	return revision
}

func (s stack) useDatabase(url string) {
	up := s.command("compose", "up", "--detach", "--wait", "--no-deps", gateway)
	up.Env = append(up.Environ(), "DATABASE_URL="+url)
	cluster.Run(s.t, up)
}

// startStandby returns a copy of the primary, for which each of its commits then waits.
func (s stack) startStandby(primary string) (standby string) {
	s.docker("exec", primary, "sh", "-c", `echo 'host replication all all scram-sha-256' >>"$PGDATA/pg_hba.conf"`)
	s.sql(primary, "SELECT pg_reload_conf()")
	standby = s.docker("run", "--detach", "--label", s.label(), "--network", s.project+"_store", "--network-alias", "standby",
		"--volume", s.project+"_postgres-credentials:/run/wherry:ro", "--entrypoint", "sh", s.inspect(primary, "{{.Image}}"), "-c",
		`PGPASSWORD=$(cat /run/wherry/postgres-password) pg_basebackup --host postgres --username wherry --pgdata "$PGDATA" --checkpoint fast --write-recovery-conf &&
		chown -R postgres:postgres "$PGDATA" && exec docker-entrypoint.sh postgres`)
	s.t.Cleanup(func() {
		s.docker("rm", "--force", "--volumes", standby)
		s.docker("start", primary)
		s.requireStandby(primary, "")
	})
	await := func(state string) {
		s.Until("the standby is "+state, func() error {
			return cluster.Has(s.sql(primary, "SELECT application_name || ':' || state || ':' || sync_state FROM pg_stat_replication"), "walreceiver:streaming:"+state)
		})
	}
	await("async")
	s.requireStandby(primary, "*")
	await("sync")
	return standby
}

func (s stack) requireStandby(primary, names string) {
	s.sql(primary, "ALTER SYSTEM SET synchronous_standby_names = '"+names+"'")
	s.sql(primary, "SELECT pg_reload_conf()")
}
