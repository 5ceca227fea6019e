package faults

import (
	"strconv"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"wherry.dev/wherry/e2e/cluster"
)

// The cluster moves to a synchronous standby, and then back to the old primary, which has none of
// what was written meanwhile. Gateways that run on remember what they served; restarted ones have only their notes.
func TestOutageWithAFailoverAndAnOlderDatabase(t *testing.T) {
	for name, restarted := range map[string]bool{"under running gateways": false, "under restarted gateways": true} {
		t.Run(name, func(t *testing.T) {
			s := newStack(t)
			primary := s.containers(postgres)[0]
			s.use("DATABASE_URL", "postgres://wherry@postgres,standby/wherry", gateway)
			standby := s.startStandby(primary)
			app := s.deployApplication()
			s.failOver(primary, standby)
			s.fallBack(standby, primary, restarted)
			app.expectUndisturbed()
		})
	}
}

func (s stack) failOver(primary, standby string) {
	run := s.startClients(1)
	s.awaitReconciliation()
	s.docker("kill", primary)
	s.sql(standby, "SELECT pg_promote()")
	promoted := run.Elapsed()
	s.awaitAPI()
	s.awaitReconciliation()
	record, summary := s.judge(run)
	s.t.Logf("writes resumed %s after the standby's promotion\n%s", rounded(firstWriteAfter(record, promoted)), summary)
}

func (s stack) fallBack(newer, older string, restartGateways bool) {
	s.Deploy(cluster.Deployment("lost", 1), cluster.ConfigMap("lost", "soon"))
	_, lost, _ := strings.Cut(cluster.App(&s.Pods("lost")[0]).ContainerID, "://")
	served, gateways := s.revision(), s.containers(gateway)
	open := s.watchFrom(served)
	if restartGateways {
		s.all("kill", gateways)
	}
	s.docker("kill", newer)
	s.docker("start", older)
	s.Until("the old primary is up", func() error {
		result := cluster.Try(s.t, s.command("exec", older, "pg_isready"))
		return cluster.Unless(result.Code == 0, "%s", result.Output())
	})
	s.requireStandby(older, "")
	s.all("start", gateways)
	s.awaitAPI()

	s.Expect(s.Try("get", "configmap", "lost").Output(), "NotFound")
	if now := s.revision(); now <= served {
		s.t.Errorf("the cluster is at revision %d again, and has served %d", now, served)
	}
	if !restartGateways {
		s.expectExpired("a watch that was open", open)
	}
	s.expectExpired("a watch that resumes", s.watchFrom(served))
	s.Until("the agent has stopped the pod that the database does not know", func() error {
		return cluster.Unless(s.docker("ps", "--quiet", "--filter", "id="+lost) == "", "it runs")
	})
	s.Deploy(cluster.Deployment("lost", 2), cluster.Service("lost"))
}

func (s stack) watchFrom(revision int64) watch.Interface {
	w, err := s.CoreV1().ConfigMaps(s.Namespace).Watch(s.t.Context(), metav1.ListOptions{
		ResourceVersion: strconv.FormatInt(revision, 10), TimeoutSeconds: new(int64(cluster.Patience.Seconds())),
	})
	s.Check(err)
	return w
}

func (s stack) expectExpired(which string, w watch.Interface) {
	s.t.Helper()
	if event := <-w.ResultChan(); event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
		s.t.Errorf("%s got %+v, want 410", which, event)
	}
}

func (s stack) revision() int64 {
	list, err := s.CoreV1().Secrets(s.Namespace).List(s.t.Context(), metav1.ListOptions{})
	s.Check(err)
	revision, err := strconv.ParseInt(list.ResourceVersion, 10, 64)
	s.Check(err)
	return revision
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
