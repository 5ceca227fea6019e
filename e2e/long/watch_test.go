package long

import (
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAWatcherThatDoesNotReadIsDropped(t *testing.T) {
	u := newParallelUser(t)
	const objects, size, limit = 40, 1 << 19, 30 * time.Second
	stalled, err := u.CoreV1().RESTClient().Get().Namespace(u.Namespace).Resource("configmaps").
		Param("watch", "true").Param("timeoutSeconds", "170").Stream(t.Context())
	u.Check(err)
	defer stalled.Close()
	for i := range objects {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "c" + strconv.Itoa(i)}, Data: map[string]string{"k": strings.Repeat("x", size)}}
		_, err := u.CoreV1().ConfigMaps(u.Namespace).Create(t.Context(), object, metav1.CreateOptions{})
		u.Check(err)
	}
	// Not reading for longer than the limit is the input. A read would start the watch moving again.
	time.Sleep(limit + limit/2)
	read, err := io.Copy(io.Discard, stalled)
	if err == nil || read >= objects*size {
		t.Errorf("the watcher got %d bytes and then %v, and should have been cut off", read, err)
	}
}
