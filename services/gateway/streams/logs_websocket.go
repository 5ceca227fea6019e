package streams

import (
	"io"
	"net/http"
	"slices"

	"golang.org/x/net/websocket"
)

const logProtocol = "binary.k8s.io"

// sendOverWebSocket gives a log to the client in binary messages. It calls gone when the client hangs up.
func sendOverWebSocket(w http.ResponseWriter, r *http.Request, gone func(), send func(io.Writer)) {
	user := newUpgrade(r.Context(), w)
	defer user.release()
	websocket.Server{
		Handshake: func(config *websocket.Config, _ *http.Request) error {
			if slices.Contains(config.Protocol, logProtocol) {
				config.Protocol = []string{logProtocol}
			} else if len(config.Protocol) > 0 {
				return websocket.ErrBadWebSocketProtocol
			}
			return nil
		},
		Handler: func(conn *websocket.Conn) {
			conn.PayloadType = websocket.BinaryFrame
			go func() {
				_, _ = io.Copy(io.Discard, conn)
				gone()
			}()
			send(conn)
			user.finish(func() { _ = conn.Close() })
		},
	}.ServeHTTP(user, r)
}
