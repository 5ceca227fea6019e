package streams

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/websocket"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/portforward"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

// maxChannelPorts is as many as there are pairs of channels in the base64 form of a WebSocket.
const maxChannelPorts = 32

// forwarding is one client's connection, which carries many to one pod.
type forwarding struct {
	hub  *Hub
	pod  *corev1.Pod
	user *upgrade
}

// PortForward relays connections to ports on a pod's loopback. If it returns an error, that is a
// Kubernetes status error and nothing has been written.
func (h *Hub) PortForward(w http.ResponseWriter, r *http.Request, pod *corev1.Pod) error {
	if node := pod.Spec.NodeName; node == "" {
		return badRequest("pod %s does not have a host assigned", pod.Name)
	} else if !h.Connected(node) {
		return notConnected(node)
	}
	f := forwarding{h, pod, newUpgrade(r.Context(), w)}
	defer f.user.release()
	switch {
	case isSPDY(r):
		return f.overSPDY(r)
	case !wsstream.IsWebSocketRequest(r):
		return errNoUpgrade
	case checkOffer(r, wsstream.WebSocketProtocolHeader, []string{portforward.WebsocketsSPDYTunnelingPortForwardV1}) == nil:
		f.overTunnelledSPDY(r)
		return nil
	default:
		return f.overChannels(r)
	}
}

func (f forwarding) overSPDY(r *http.Request) error {
	protocols := []string{portforward.PortForwardV1Name}
	if err := checkOffer(r, httpstream.HeaderProtocolVersion, protocols); err != nil {
		return err
	}
	if _, refused := httpstream.Handshake(r, f.user, protocols); refused == nil {
		pairs := newPairing(f.user.ctx)
		if conn := spdy.NewResponseUpgrader().UpgradeResponse(f.user, r, pairs.accept); conn != nil {
			f.servePairs(conn, pairs)
		}
	}
	return nil
}

func (f forwarding) overTunnelledSPDY(r *http.Request) {
	websocket.Server{
		Handshake: func(config *websocket.Config, _ *http.Request) error {
			config.Protocol = []string{portforward.WebsocketsSPDYTunnelingPortForwardV1}
			return nil
		},
		Handler: func(socket *websocket.Conn) {
			socket.PayloadType = websocket.BinaryFrame
			pairs := newPairing(f.user.ctx)
			if conn, err := spdy.NewServerConnection(socket, pairs.accept); err == nil {
				f.servePairs(conn, pairs)
			}
		},
	}.ServeHTTP(f.user, r)
}

func (f forwarding) servePairs(conn httpstream.Connection, pairs *pairing) {
	defer conn.Close()
	for {
		select {
		case p := <-pairs.complete:
			go func() {
				defer conn.RemoveStreams(p.data, p.errors)
				f.relay(p.port, p.data, p.errors)
				_, _ = p.data.Close(), p.errors.Close()
			}()
		case <-f.user.ctx.Done():
			return
		}
	}
}

// overChannels serves the clients in other languages than Go. They name their ports in the query,
// and get one connection to each, as a pair of a WebSocket's channels.
func (f forwarding) overChannels(r *http.Request) error {
	names := []string{remotecommand.StreamProtocolV4Name, base64Protocol}
	if err := checkOffer(r, wsstream.WebSocketProtocolHeader, names); err != nil {
		return err
	}
	var ports []uint16
	var directions []wsstream.ChannelType
	for text := range strings.SplitSeq(strings.Join(r.URL.Query()["ports"], ","), ",") {
		port, err := parsePort(text)
		if err != nil {
			return badRequest("ports: %v", err)
		}
		if ports = append(ports, port); len(ports) > maxChannelPorts {
			return badRequest("one WebSocket forwards at most %d ports", maxChannelPorts)
		}
		directions = append(directions, wsstream.ReadWriteChannel, wsstream.WriteChannel)
	}
	conn := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{
		names[0]: {Binary: true, Channels: directions}, names[1]: {Channels: directions},
	})
	if _, channels, refused := conn.Open(f.user, r); refused == nil {
		var relays sync.WaitGroup
		for i, port := range ports {
			data, errors, label := channels[2*i], channels[2*i+1], binary.LittleEndian.AppendUint16(nil, port)
			_, _ = data.Write(label)
			_, _ = errors.Write(label)
			relays.Go(func() { f.relay(port, data, errors) })
		}
		relays.Wait()
		f.user.finish(func() { _ = conn.Close() })
	}
	return nil
}

// relay carries one connection, and says on errors why it failed, if it did.
func (f forwarding) relay(port uint16, data io.ReadWriter, errors io.Writer) {
	t, err := f.hub.openTunnel(f.user.ctx, f.pod.Spec.NodeName, string(f.pod.UID), &wherryv1.Dial{Port: uint32(port)})
	if err == nil {
		defer t.close()
		defer context.AfterFunc(f.user.ctx, t.close)()
		go t.send(data)
		err = t.receive(data)
	} else {
		// Data that nobody reads would hold up the client's other connections.
		go func() { _, _ = io.Copy(io.Discard, data) }()
	}
	if err != nil {
		_, _ = fmt.Fprintf(errors, "error forwarding port %d to pod %s: %v", port, f.pod.Name, err)
	}
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	return uint16(port), nil
}
