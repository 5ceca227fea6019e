package static

import (
	"bytes"
	"context"
	"log/slog"
	"os"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
	"wherry.dev/wherry/services/internal/cache"
)

// LastNode is a file with what static pods need of the Node, for an agent that starts while the
// control plane is down: the range of their addresses, and the node's size.
type LastNode struct {
	Path, Node string
	View       *cache.Cache
}

// Restore puts the Node in a view that has had no snapshot. The view stays at revision 0, so all that
// waits for the gateway goes on waiting.
func (l LastNode) Restore() {
	if content, err := os.ReadFile(l.Path); err == nil {
		// A spoilt file is as good as none.
		_ = l.View.Apply(0, []*wherryv1.Change{{Resource: cache.Nodes.Resource, Name: l.Node, Object: content}})
	}
}

// Keep writes the file whenever it would change, until ctx ends.
func (l LastNode) Keep(ctx context.Context) {
	var seen *corev1.Node
	var written []byte
	for {
		advanced := l.View.Advanced()
		var own *corev1.Node
		l.View.Read(func(s *cache.State) { own, _ = cache.Nodes.Get(s, "", l.Node) })
		if own != nil && own != seen {
			content, err := (&corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: own.Name, UID: own.UID},
				Spec:       corev1.NodeSpec{PodCIDR: own.Spec.PodCIDR}, Status: corev1.NodeStatus{Allocatable: own.Status.Allocatable},
			}).Marshal()
			if err == nil && !bytes.Equal(content, written) {
				err = os.WriteFile(l.Path, content, 0o600)
			}
			if seen, written = own, content; err != nil {
				slog.Warn("static pods could not start without the control plane", "error", err)
			}
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return
		}
	}
}
