package tests

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"wherry.dev/wherry/migrations"
	"wherry.dev/wherry/services/gateway/codec"
	"wherry.dev/wherry/services/gateway/kinds"
	"wherry.dev/wherry/services/gateway/replica"
	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/gateway/testbed"
)

var makeFixture = flag.Bool("make-schema-fixture", false, "write the fixture of the newest schema version, if it has none")

// schemaFixture is a database as one schema version had it, and what its gateway made of that.
type schemaFixture struct {
	// Tables has each table's rows in the text form of COPY.
	Tables     map[string]string
	StorageKey []byte
	Objects    map[string]any
	Changes    int
}

func fixturePath(version int64) string {
	return fmt.Sprintf("../../../migrations/testdata/%05d.json.gz", version)
}

func schemaVersions(t *testing.T) (versions []int64) {
	names, err := fs.Glob(migrations.Files, "*.sql")
	must(t, err)
	for _, name := range names {
		version, err := goose.NumericComponent(name)
		must(t, err)
		versions = append(versions, version)
	}
	return versions
}

func connect(t *testing.T, c *testbed.Cluster) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), c.Database)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return conn
}

func openStore(t *testing.T, c *testbed.Cluster) (*store.Store, error) {
	return store.Open(t.Context(), store.Config{URL: c.Database, WrappingKeys: func() ([]byte, error) { return os.ReadFile(filepath.Join(c.Credentials, "storage.key")) }})
}

// countChanges also decrypts them all.
func countChanges(t *testing.T, c *testbed.Cluster) int {
	opened, err := openStore(t, c)
	must(t, err)
	defer opened.Close()
	page, err := opened.Changes(t.Context(), replica.Root, 0, 1<<20)
	must(t, err)
	return len(page.Changes)
}

// storedRequests reads them before a gateway runs, which removes those that are a day old.
func storedRequests(t *testing.T, c *testbed.Cluster) map[string]any {
	opened, err := openStore(t, c)
	must(t, err)
	defer opened.Close()
	records, _, err := opened.Load(t.Context(), replica.Prefix(kinds.CertificateSigningRequest.Resource(), ""))
	must(t, err)
	requests := map[string]any{}
	for _, record := range records {
		request, err := codec.FromBody(kinds.CertificateSigningRequest, record.Body, record.Revision)
		must(t, err)
		encoded, err := json.Marshal(request)
		must(t, err)
		var plain any
		must(t, json.Unmarshal(encoded, &plain))
		requests[record.Key] = plain
	}
	return requests
}

func storedObject(g *testbed.Gateway, key string) any {
	return testbed.Decode[struct{ Object any }](g.Get("/store/object?key=" + url.QueryEscape(key)).Want(200)).Object
}

func TestEverySchemaVersionOpensWhole(t *testing.T) {
	versions := schemaVersions(t)
	if *makeFixture {
		writeFixture(t, fixturePath(slices.Max(versions)))
	}
	for _, version := range versions {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			t.Parallel()
			packed, err := os.ReadFile(fixturePath(version))
			if err != nil {
				t.Fatalf("schema version %d has no fixture; `make schema-fixture` makes that of the newest (%v)", version, err)
			}
			plain, err := gzip.NewReader(bytes.NewReader(packed))
			must(t, err)
			var fixture schemaFixture
			must(t, json.NewDecoder(plain).Decode(&fixture))
			c := testbed.NewCluster(t)
			fixture.load(t, c, version)

			if changes := countChanges(t, c); changes != fixture.Changes {
				t.Errorf("the log has %d changes of %d", changes, fixture.Changes)
			}
			requests := storedRequests(t, c)
			g := c.StartGateway()
			for key, want := range fixture.Objects {
				got := requests[key]
				if got == nil {
					got = storedObject(g, key)
				}
				if !includes(got, want) {
					t.Errorf("%s was\n%v\nand has become\n%v", key, want, got)
				}
			}
			g.Get("/api/v1/namespaces/default/secrets/s").Want(200, "YnVyaWVkLXRyZWFzdXJl")
			g.Post("/api/v1/namespaces/default/services", "{apiVersion: v1, kind: Service, metadata: {name: rival}, spec: {clusterIP: 10.96.7.7, ports: [{port: 80}]}}").Want(422, "already allocated")
			g.Do("DELETE", "/api/v1/namespaces/default/secrets/s", "").Want(200)
		})
	}
}

// includes allows for what a later release may add: fields with defaults, and the ends of lists.
func includes(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		for name, value := range want {
			ok = ok && includes(got[name], value)
		}
		return ok
	case []any:
		got, _ := got.([]any)
		return len(got) >= len(want) && slices.EqualFunc(got[:len(want)], want, includes)
	}
	return got == want
}

func (f schemaFixture) load(t *testing.T, c *testbed.Cluster, version int64) {
	conn := connect(t, c)
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDB(*conn.Config()), migrations.Files)
	must(t, err)
	_, err = provider.UpTo(t.Context(), version)
	must(t, err)
	must(t, provider.Close())
	for table, rows := range f.Tables {
		_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(rows), fmt.Sprintf("TRUNCATE %s; COPY %[1]s FROM STDIN", pgx.Identifier{table}.Sanitize()))
		must(t, err)
	}
	must(t, os.WriteFile(filepath.Join(c.Credentials, "storage.key"), f.StorageKey, 0o600))
}

// writeFixture stores the sample of every kind that a cluster with no nodes accepts.
func writeFixture(t *testing.T, path string) {
	if _, err := os.Stat(path); err == nil {
		return
	}
	g := testbed.Start(t)
	g.Post("/apply", boatDefinition).Want(200)
	g.Post("/apply", treasures).Want(200)
	g.Post("/apply", boat("a", "")).Want(200)
	g.Post("/apply", "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {serviceAccountName: robot, containers: [{name: c, image: i}]}}").Want(200)
	g.Post("/apply", strings.Replace(treasures, "{name: s}", "{name: s, labels: {changed: since}}", 1)).Want(200)
	g.Do("DELETE", "/api/v1/nodes/n2", "").Want(200)
	files, err := filepath.Glob("../kinds/testdata/*.yaml")
	must(t, err)
	for _, file := range files {
		samples, err := os.ReadFile(file)
		must(t, err)
		for sample := range strings.SplitSeq(string(samples), "\n---\n") {
			// These would go on to judge the others.
			if strings.Contains(sample, "admissionregistration.k8s.io") {
				continue
			}
			if answer := g.Post("/apply", sample); answer.Code != 200 {
				t.Logf("left out: %.200s", answer.Body)
			}
		}
	}
	g.Stop()
	g = g.StartGateway()

	fixture := schemaFixture{Tables: map[string]string{}, Objects: map[string]any{}}
	for _, entry := range testbed.Decode[struct{ Keys []store.Entry }](g.Get("/store/keys")).Keys {
		object, _ := storedObject(g, entry.Key).(map[string]any)
		// A gateway keeps its own objects, and these statuses, up to date.
		if text := fmt.Sprint(object); strings.Contains(text, "manager:kube-apiserver") || object == nil {
			metadata, _ := object["metadata"].(map[string]any)
			object = map[string]any{"metadata": map[string]any{"uid": metadata["uid"]}}
		}
		fixture.Objects[entry.Key] = object
	}
	g.Stop()
	fixture.Changes = countChanges(t, g.Cluster)
	fixture.StorageKey, err = os.ReadFile(filepath.Join(g.Credentials, "storage.key"))
	must(t, err)
	conn := connect(t, g.Cluster)
	rows, _ := conn.Query(t.Context(), `SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND relname <> 'goose_db_version'`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must(t, err)
	for _, table := range tables {
		var dump strings.Builder
		_, err := conn.PgConn().CopyTo(t.Context(), &dump, "COPY "+pgx.Identifier{table}.Sanitize()+" TO STDOUT")
		must(t, err)
		fixture.Tables[table] = dump.String()
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	must(t, json.NewEncoder(compressor).Encode(fixture))
	must(t, compressor.Close())
	must(t, os.WriteFile(path, packed.Bytes(), 0o644))
}

func TestAGatewayRefusesANewerSchema(t *testing.T) {
	g, _ := start(t)
	g.Stop()
	known := slices.Max(schemaVersions(t))
	testbed.Exec(t, g.Database, fmt.Sprintf("INSERT INTO goose_db_version (version_id, is_applied) VALUES (%d, true)", known+1))
	before := testbed.Dump(t, g.Database)
	_, err := openStore(t, g.Cluster)
	if want := fmt.Sprintf("its schema is version %d and this gateway knows only %d; run the newer Wherry", known+1, known); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
	if testbed.Dump(t, g.Database) != before {
		t.Error("the older gateway changed the database")
	}
}
