package server

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"wherry.dev/wherry/services/gateway/store"
	"wherry.dev/wherry/services/internal/pki"
	"wherry.dev/wherry/services/internal/service"
)

// briefAge is how long the log keeps the changes of Leases.
const briefAge = 10 * time.Minute

// Config is a gateway's settings.
type Config struct {
	// Credentials is the folder that init has filled.
	Credentials          string
	DatabaseURL, NATSURL string
	Retention            store.Retention
	// Usable, if not nil, is called once the control plane and all of Nodes are at work.
	Usable func() error
	Nodes  []string
}

// FromEnvironment returns the settings that a gateway has in a cluster.
func FromEnvironment() (Config, error) {
	config := Config{
		Credentials: service.Credentials(),
		DatabaseURL: service.Setting("DATABASE_URL", "postgres://wherry@postgres:5432/wherry"),
		NATSURL:     service.NATSURL(),
		Nodes:       strings.FieldsFunc(service.Setting("WHERRY_NODES", ""), func(r rune) bool { return r == ',' || r == ' ' }),
	}
	age, err := time.ParseDuration(service.Setting("WHERRY_HISTORY_AGE", "24h"))
	if err != nil || age < time.Minute {
		return config, fmt.Errorf("WHERRY_HISTORY_AGE must be a duration of at least 1m, such as 24h, not %q", service.Setting("WHERRY_HISTORY_AGE", ""))
	}
	size, err := resource.ParseQuantity(service.Setting("WHERRY_HISTORY_SIZE", "1Gi"))
	if err != nil || size.Value() < 16<<20 {
		return config, fmt.Errorf("WHERRY_HISTORY_SIZE must be a size of at least 16Mi, such as 1Gi, not %q", service.Setting("WHERRY_HISTORY_SIZE", ""))
	}
	config.Retention = store.Retention{Age: age, Bytes: size.Value(), BriefAge: min(age, briefAge)}
	return config, nil
}

type secrets struct {
	tls                                   *tls.Config
	token, postgresPassword, natsPassword string
	natsSeed, storageKey, authorityKey    []byte
}

func readSecrets(dir string) (s secrets, err error) {
	s.tls, err = pki.ServerTLS(dir)
	read := func(name string) (content []byte) {
		if err == nil {
			content, err = pki.ReadCredential(filepath.Join(dir, name))
		}
		return content
	}
	line := func(name string) string { return strings.TrimSpace(string(read(name))) }
	s.token, s.postgresPassword, s.natsPassword = line("token"), line("postgres-password"), line("nats-password")
	s.natsSeed, s.storageKey = []byte(line("nats-issuer.seed")), read("storage.key")
	s.authorityKey = read(pki.CAKeyFile)
	return s, err
}
