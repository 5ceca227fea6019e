package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/containerd/errdefs"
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
	found := engine.Image{ID: detail.ID}
	if len(detail.RepoDigests) > 0 {
		found.Digest = detail.RepoDigests[0]
	}
	if detail.Config != nil {
		found.User = detail.Config.User
	}
	return found, true, nil
}

// Pull fetches an image, and gives up if the registry has not answered within patience.
func (d *Driver) Pull(ctx context.Context, name string, login engine.Login, patience time.Duration) error {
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
		err = readProgress(progress, func() { silence.Reset(pullStall) })
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return plain(err)
}

// readProgress reads a pull to its end. A failure after the first byte comes as a message.
func readProgress(progress io.Reader, advanced func()) error {
	for decoder := json.NewDecoder(progress); ; advanced() {
		var message struct{ ErrorDetail struct{ Message string } }
		switch err := decoder.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.ErrorDetail.Message != "":
			return errors.New(message.ErrorDetail.Message)
		}
	}
}
