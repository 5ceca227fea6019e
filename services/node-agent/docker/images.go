package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"

	"wherry.dev/wherry/services/node-agent/engine"
)

// pullStall is how long a pull that has begun may go without progress.
const pullStall = 5 * time.Minute

// Image returns an image, and whether the engine has it.
func (d *Driver) Image(ctx context.Context, name string) (engine.Image, bool, error) {
	detail, err := d.api.ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		return engine.Image{}, false, nil
	}
	if err != nil {
		return engine.Image{}, false, plain(err)
	}
	found := engine.Image{ID: detail.ID, Size: detail.Size}
	// A digest from another repository would make an image that was only tagged pass for a pulled one.
	repository := repositoryOf(name)
	if i := slices.IndexFunc(detail.RepoDigests, func(digest string) bool { return repositoryOf(digest) == repository }); i >= 0 {
		found.Digest = detail.RepoDigests[i]
	}
	if detail.Config != nil {
		found.User, found.Entrypoint, found.Cmd = detail.Config.User, detail.Config.Entrypoint, detail.Config.Cmd
	}
	return found, true, nil
}

func repositoryOf(name string) string {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return name
	}
	return named.Name()
}

// Pull fetches an image, and gives up if the registry has not answered within patience.
func (d *Driver) Pull(ctx context.Context, name string, login engine.Login, patience time.Duration, advanced func(engine.Progress)) error {
	auth, err := registry.EncodeAuthConfig(registry.AuthConfig{Username: login.Username, Password: login.Password})
	if err != nil {
		return fmt.Errorf("encoding the registry login: %w", err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(errors.New("the registry did not answer in time")) })
	defer silence.Stop()

	progress, err := d.api.ImagePull(ctx, name, image.PullOptions{RegistryAuth: auth})
	if err == nil {
		defer progress.Close()
		err = readProgress(progress, func(now engine.Progress) {
			silence.Reset(pullStall)
			advanced(now)
		})
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return plain(err)
}

// readProgress reads a pull to its end. A failure after the first byte comes as a message.
func readProgress(messages io.Reader, advanced func(engine.Progress)) error {
	arrived, done := map[string]int64{}, map[string]bool{}
	for decoder := json.NewDecoder(messages); ; {
		var message struct {
			ID, Status     string
			ProgressDetail struct{ Current, Total int64 }
			ErrorDetail    struct{ Message string }
		}
		switch err := decoder.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.ErrorDetail.Message != "":
			return errors.New(message.ErrorDetail.Message)
		}
		switch layer := message.ID; message.Status {
		case "Pulling fs layer":
			arrived[layer] = 0
		case "Downloading":
			arrived[layer] = message.ProgressDetail.Current
		case "Extracting":
			arrived[layer] = max(arrived[layer], message.ProgressDetail.Total)
		case "Pull complete", "Already exists":
			arrived[layer], done[layer] = max(arrived[layer], 0), true
		}
		progress := engine.Progress{Layers: len(arrived), LayersDone: len(done)}
		for _, bytes := range arrived {
			progress.Bytes += bytes
		}
		advanced(progress)
	}
}
