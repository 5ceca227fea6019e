package docker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/docker/docker/api/types/container"
)

const (
	roleProxy = "proxy"
	// Compose numbers a service's replicas from 1, and marks what `docker compose run` has started.
	labelReplica = "com.docker.compose.container-number"
	labelOneOff  = "com.docker.compose.oneoff"
)

// serviceRoles are those of Wherry's own services.
var serviceRoles = []string{"gateway", "controller", "scheduler", "postgres", "nats", roleAgent, roleProxy}

// Service is the container of one of Wherry's own services. The engine restarts it in place.
type Service struct {
	ID, Role, Image, ImageID string
	Replica                  int32
	// Restarting means that it has ended, and that the engine will start it again.
	Running, Paused, Restarting bool
	// FinishedAt is the end of the last run that has ended. ExitCode is lost when the next one starts.
	CreatedAt, StartedAt, FinishedAt time.Time
	ExitCode                         int32
	// Restarts counts those that the engine has made by itself, since somebody last started it.
	Restarts int32
}

// Services returns the containers of the services that count as this node's, and have been started.
func (d *Driver) Services(ctx context.Context) ([]Service, error) {
	var services []Service
	for _, role := range serviceRoles {
		found, err := d.inspect(ctx, labels{labelNode: d.config.Node, labelRole: role})
		if err != nil {
			return nil, err
		}
		for _, c := range found {
			if s := serviceOf(c); !s.StartedAt.IsZero() && c.Config.Labels[labelOneOff] != "True" {
				services = append(services, s)
			}
		}
	}
	slices.SortFunc(services, func(a, b Service) int { return a.StartedAt.Compare(b.StartedAt) })
	return services, nil
}

func serviceOf(c container.InspectResponse) Service {
	label, state := c.Config.Labels, c.State
	s := Service{
		ID: c.ID, Role: label[labelRole], Image: cmp.Or(label[labelImage], c.Config.Image), ImageID: c.Image, Replica: number(label[labelReplica]),
		Running: state.Running && !state.Restarting, Paused: state.Paused, Restarting: state.Restarting,
		CreatedAt: instant(c.Created), StartedAt: instant(state.StartedAt), FinishedAt: instant(state.FinishedAt),
		ExitCode: int32(state.ExitCode), Restarts: int32(c.RestartCount),
	}
	if s.Restarting {
		s.Restarts-- // The engine has counted the one that it is about to make.
	}
	return s
}
