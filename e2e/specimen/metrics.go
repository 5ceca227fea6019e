package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"sync"
	"time"
)

// burn keeps one core as busy as the container's limit allows.
func burn(seconds int) error {
	ctx, stop := context.WithTimeout(context.Background(), time.Duration(seconds)*time.Second)
	defer stop()
	if input, err := os.Stdin.Stat(); err == nil && input.Mode().Type() == os.ModeNamedPipe {
		go func() {
			defer stop()
			_, _ = io.Copy(io.Discard, os.Stdin) // However it ends, the load does.
		}()
	}
	for ctx.Err() == nil {
		runtime.Gosched()
	}
	return nil
}

// adapt serves external metrics over HTTPS on port 8443. A metric has the value that it was last
// given through /set/NAME/VALUE on port 8080, where /check/ready passes.
func adapt() error {
	const version = "external.metrics.k8s.io/v1beta1"
	var values sync.Map
	mux := http.NewServeMux()
	mux.HandleFunc("/check/ready", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/set/{name}/{value}", func(_ http.ResponseWriter, r *http.Request) { values.Store(r.PathValue("name"), r.PathValue("value")) })
	mux.HandleFunc("/apis/"+version, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"kind": "APIResourceList", "groupVersion": %q, "resources": [
			{"name": "jobs", "namespaced": true, "kind": "ExternalMetricValueList", "verbs": ["get"]}]}`, version)
	})
	mux.HandleFunc("/apis/"+version+"/namespaces/{namespace}/{name}", func(w http.ResponseWriter, r *http.Request) {
		if value, ok := values.Load(r.PathValue("name")); ok {
			fmt.Fprintf(w, `{"kind": "ExternalMetricValueList", "apiVersion": %q, "items": [{"metricName": %q, "value": %q}]}`, version, r.PathValue("name"), value)
		} else {
			http.NotFound(w, r)
		}
	})

	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	own := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, own, own, public, private)
	if err != nil {
		return err
	}
	listener, err := tls.Listen("tcp", ":8443", &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}})
	if err != nil {
		return err
	}
	failed := make(chan error, 2)
	go func() { failed <- http.Serve(listener, mux) }()
	go func() { failed <- http.ListenAndServe(":8080", mux) }()
	return <-failed
}
