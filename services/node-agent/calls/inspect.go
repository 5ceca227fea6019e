package calls

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/distribution/reference"
	"k8s.io/apimachinery/pkg/types"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/node-agent/sockets"
)

func (a Answerer) inspect(ctx context.Context, l line, asked *wherryv1.Inspect) error {
	found := &wherryv1.Inspection{}
	for _, uid := range asked.GetPodUids() {
		pod, err := a.Driver.Pod(ctx, types.UID(uid))
		if err != nil {
			return err
		}
		if !pod.Sandbox.Running {
			continue
		}
		listening, err := sockets.Listening(os.DirFS("/"), pod.Sandbox.PID)
		if errors.Is(err, fs.ErrNotExist) {
			continue // The sandbox has just ended.
		}
		if err != nil {
			return fmt.Errorf("reading the sockets of pod %s: %w", uid, err)
		}
		own := &wherryv1.PodSockets{PodUid: uid}
		for _, s := range listening {
			own.Sockets = append(own.Sockets, &wherryv1.Socket{Protocol: s.Protocol, Address: s.Addr().String(), Port: uint32(s.Port())})
		}
		found.Pods = append(found.Pods, own)
	}
	for _, image := range asked.GetImages() {
		named, err := reference.ParseDockerRef(image)
		if err != nil {
			continue // No engine has an image of such a name.
		}
		ids, err := a.Driver.Build(ctx, reference.FamiliarString(named))
		if err != nil {
			return err
		}
		if len(ids) > 0 {
			found.Images = append(found.Images, &wherryv1.ImageBuild{Image: image, Ids: ids})
		}
	}
	return l.stream.Send(&wherryv1.CarryRequest{Frame: &wherryv1.CarryRequest_Inspection{Inspection: found}})
}
