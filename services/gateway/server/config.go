package server

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"wherry.dev/wherry/services/gateway/limits"
	"wherry.dev/wherry/services/gateway/membership"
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
	Limits               limits.Limits
	// AuditDir holds the audit log, of at most AuditBytes.
	AuditDir   string
	AuditBytes int64
	// ConsoleAddress is where the console's listener appears on the host, or empty if that is not known.
	ConsoleAddress string
	// Usable, if not nil, is called once the control plane and all of Nodes are at work.
	Usable func() error
	Nodes  []string
	Public membership.Public
}

// FromEnvironment returns the settings that a gateway has in a cluster.
func FromEnvironment() (Config, error) {
	config := Config{
		Credentials: service.Credentials(),
		DatabaseURL: service.Setting("DATABASE_URL", "postgres://wherry@postgres:5432/wherry"),
		NATSURL:     service.NATSURL(),
		Limits:      limits.Default,
		AuditDir:    service.Setting("WHERRY_AUDIT_DIR", "/var/log/wherry"),
		Nodes:       strings.FieldsFunc(service.Setting("WHERRY_NODES", ""), func(r rune) bool { return r == ',' || r == ' ' }),
	}
	// A range of ports leaves the choice to the engine.
	if port, err := strconv.ParseUint(service.Setting("WHERRY_CONSOLE_PORT", "6080"), 10, 16); err == nil && port != 0 {
		config.ConsoleAddress = fmt.Sprintf("127.0.0.1:%d", port)
	}
	age, err := time.ParseDuration(service.Setting("WHERRY_HISTORY_AGE", "24h"))
	if err != nil || age < time.Minute {
		return config, fmt.Errorf("WHERRY_HISTORY_AGE must be a duration of at least 1m, such as 24h, not %q", service.Setting("WHERRY_HISTORY_AGE", ""))
	}
	config.Retention = store.Retention{Age: age, BriefAge: min(age, briefAge)}
	if config.Retention.Bytes, err = size("WHERRY_HISTORY_SIZE", "1Gi", "16Mi"); err != nil {
		return config, err
	}
	if config.AuditBytes, err = size("WHERRY_AUDIT_SIZE", "100Mi", "5Mi"); err != nil {
		return config, err
	}
	if config.Public, err = publicFromEnvironment(); err != nil {
		return config, err
	}
	watches := service.Setting("WHERRY_MAX_WATCHES", strconv.Itoa(config.Limits.Lasting))
	if config.Limits.Lasting, err = strconv.Atoi(watches); err != nil || config.Limits.Lasting < 1 {
		return config, fmt.Errorf("WHERRY_MAX_WATCHES must be a whole number above 0, not %q", watches)
	}
	return config, nil
}

func size(setting, fallback, least string) (int64, error) {
	written := service.Setting(setting, fallback)
	size, err := resource.ParseQuantity(written)
	if err != nil || size.Cmp(resource.MustParse(least)) < 0 {
		return 0, fmt.Errorf("%s must be a size of at least %s, such as %s, not %q", setting, least, fallback, written)
	}
	return size.Value(), nil
}

// secrets are those of the gateway's credentials that do not change while it runs.
type secrets struct {
	own                            *pki.Credentials
	authority                      *pki.Authority
	postgresPassword, natsPassword string
	natsSeed                       []byte
}

func (c Config) readSecrets() (s secrets, err error) {
	if s.own, err = pki.Load(c.Credentials); err == nil {
		s.authority, err = pki.LoadAuthority(c.Credentials)
	}
	line := func(name string) string {
		var content []byte
		if err == nil {
			content, err = c.reader(name)()
		}
		return strings.TrimSpace(string(content))
	}
	s.postgresPassword, s.natsPassword, s.natsSeed = line("postgres-password"), line("nats-password"), []byte(line("nats-issuer.seed"))
	return s, err
}

// reader returns what reads one of the credentials as it is now.
func (c Config) reader(name string) func() ([]byte, error) {
	path := filepath.Join(c.Credentials, name)
	return func() ([]byte, error) { return pki.ReadCredential(path) }
}
