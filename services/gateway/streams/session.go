package streams

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

const base64Protocol = "v4.base64.channel.k8s.io"

// Version 4 brought exit codes, and version 5 lets a WebSocket close stdin, as SPDY always could.
var (
	webSocketProtocols = []string{remotecommand.StreamProtocolV5Name, remotecommand.StreamProtocolV4Name, base64Protocol, remotecommand.StreamProtocolV1Name}
	spdyProtocols      = []string{remotecommand.StreamProtocolV5Name, remotecommand.StreamProtocolV4Name}
)

var errNoUpgrade = badRequest("Upgrade request required: use WebSocket or SPDY")

// session is the channels of one exec, whichever protocol carries them.
type session struct {
	stdin, resize          io.Reader
	stdout, stderr, status io.Writer
	// end tells the client that no more output follows.
	end func()
}

// opener upgrades a connection. It returns nil if that failed, and has then answered the client.
type opener func(*upgrade, *http.Request, *wherryv1.Exec) *session

func chooseProtocol(r *http.Request) (opener, error) {
	switch {
	case wsstream.IsWebSocketRequest(r):
		return openWebSocket, checkOffer(r, wsstream.WebSocketProtocolHeader, webSocketProtocols)
	case isSPDY(r):
		return openSPDY, checkOffer(r, httpstream.HeaderProtocolVersion, spdyProtocols)
	default:
		return nil, errNoUpgrade
	}
}

func isSPDY(r *http.Request) bool {
	return httpstream.IsUpgradeRequest(r) && strings.EqualFold(r.Header.Get(httpstream.HeaderUpgrade), spdy.HeaderSpdy31)
}

func checkOffer(r *http.Request, header string, supported []string) error {
	offer := strings.Join(r.Header.Values(header), ",")
	for protocol := range strings.SplitSeq(offer, ",") {
		if slices.Contains(supported, strings.TrimSpace(protocol)) {
			return nil
		}
	}
	return badRequest("%s is %q, and must name one of %v", header, offer, supported)
}

func openWebSocket(user *upgrade, r *http.Request, exec *wherryv1.Exec) *session {
	when := func(wanted bool, direction wsstream.ChannelType) wsstream.ChannelType {
		if wanted {
			return direction
		}
		return wsstream.IgnoreChannel
	}
	directions := []wsstream.ChannelType{
		remotecommand.StreamStdIn:  when(exec.GetStdin(), wsstream.ReadChannel),
		remotecommand.StreamStdOut: when(exec.GetStdout(), wsstream.WriteChannel),
		remotecommand.StreamStdErr: when(exec.GetStderr(), wsstream.WriteChannel),
		remotecommand.StreamErr:    wsstream.WriteChannel,
		remotecommand.StreamResize: when(exec.GetTty(), wsstream.ReadChannel),
	}
	protocols := map[string]wsstream.ChannelProtocolConfig{}
	for _, name := range webSocketProtocols {
		protocols[name] = wsstream.ChannelProtocolConfig{Binary: name != base64Protocol, Channels: directions}
	}
	conn := wsstream.NewConn(protocols)
	chosen, channels, err := conn.Open(user, r)
	if err != nil {
		return nil
	}
	// Clients take an empty message on the first output channel as the sign that the session is up.
	_, _ = channels[slices.Index(directions, wsstream.WriteChannel)].Write(nil)
	var status io.Writer = channels[remotecommand.StreamErr]
	if chosen == remotecommand.StreamProtocolV1Name {
		status = bareStatus{status}
	}
	return &session{
		stdin:  channels[remotecommand.StreamStdIn],
		stdout: channels[remotecommand.StreamStdOut],
		stderr: channels[remotecommand.StreamStdErr],
		status: status,
		resize: channels[remotecommand.StreamResize],
		end:    func() { _ = conn.Close() },
	}
}

// bareStatus takes a Status in JSON, and sends what version 1 has in its place: the message of a failure.
type bareStatus struct{ channel io.Writer }

func (b bareStatus) Write(encoded []byte) (int, error) {
	var status struct{ Status, Message string }
	err := json.Unmarshal(encoded, &status)
	if err == nil && status.Status != "Success" {
		_, err = io.WriteString(b.channel, status.Message)
	}
	return len(encoded), err
}

func openSPDY(user *upgrade, r *http.Request, exec *wherryv1.Exec) *session {
	if _, err := httpstream.Handshake(r, user, spdyProtocols); err != nil {
		return nil
	}
	streams := acceptStreams(user, r, map[string]bool{
		corev1.StreamTypeError:  true,
		corev1.StreamTypeStdin:  exec.GetStdin(),
		corev1.StreamTypeStdout: exec.GetStdout(),
		corev1.StreamTypeStderr: exec.GetStderr(),
		corev1.StreamTypeResize: exec.GetTty(),
	})
	if streams == nil {
		return nil
	}
	output := func(name string) io.Writer {
		if stream := streams[name]; stream != nil {
			return stream
		}
		return io.Discard
	}
	return &session{
		stdin:  streams[corev1.StreamTypeStdin],
		stdout: output(corev1.StreamTypeStdout),
		stderr: output(corev1.StreamTypeStderr),
		status: output(corev1.StreamTypeError),
		resize: streams[corev1.StreamTypeResize],
		end: func() {
			for _, stream := range streams {
				_ = stream.Close()
			}
		},
	}
}

// acceptStreams upgrades to SPDY and waits for the client to open a stream of each wanted type.
func acceptStreams(user *upgrade, r *http.Request, wanted map[string]bool) map[string]httpstream.Stream {
	opened := make(chan httpstream.Stream)
	accepting, done := context.WithCancel(user.ctx)
	defer done()
	conn := spdy.NewResponseUpgrader().UpgradeResponse(user, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		if name := stream.Headers().Get(corev1.StreamType); !wanted[name] || accepting.Err() != nil {
			return fmt.Errorf("the request did not ask for this %q stream", name)
		}
		go func() {
			<-replied
			select {
			case opened <- stream:
			case <-accepting.Done():
			}
		}()
		return nil
	})
	if conn == nil {
		return nil
	}
	context.AfterFunc(user.ctx, func() { _ = conn.Close() })

	streams := map[string]httpstream.Stream{}
	timeout := time.After(remotecommand.DefaultStreamCreationTimeout)
	for name := range wanted {
		for wanted[name] && streams[name] == nil {
			select {
			case stream := <-opened:
				streams[stream.Headers().Get(corev1.StreamType)] = stream
			case <-timeout:
				return nil
			case <-accepting.Done():
				return nil
			}
		}
	}
	return streams
}
