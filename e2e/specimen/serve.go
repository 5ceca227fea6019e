package main

import (
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// serve answers HTTP and gRPC health checks on port 8080, and both TCP and UDP on port 5353. A check at /check/NAME passes
// until it is told otherwise through /fail/NAME, and again after /pass/NAME.
func serve(args []string) error {
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	greeting := flags.String("greeting", "", "what to say before the pod's name")
	warmUp := flags.Duration("warm-up", 0, "how long to take before listening")
	address := flags.String("listen", ":8080", "where to answer HTTP")
	failAfter := flags.Duration("fail-after", 0, "how long to serve before crashing, if at all")
	stubborn := flags.Bool("stubborn", false, "ignore SIGTERM")
	if err := flags.Parse(args); err != nil {
		return err
	}
	pod, err := os.Hostname()
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	select {
	case <-time.After(*warmUp):
	case <-signals:
		return nil
	}

	server := &http.Server{Handler: routes(*greeting + pod), ReadHeaderTimeout: time.Minute, Protocols: &http.Protocols{}}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	failed := make(chan error, 4)
	if *failAfter > 0 {
		time.AfterFunc(*failAfter, func() { failed <- os.ErrDeadlineExceeded })
	}
	go func() { failed <- answerTCP(":5353") }()
	go func() { failed <- answerUDP(":5353") }()
	go func() { failed <- server.Serve(listener) }()
	fmt.Println("serving as", pod)
	for {
		select {
		case err := <-failed:
			return err
		case <-signals:
			fmt.Println("got SIGTERM")
			if !*stubborn {
				return server.Shutdown(context.Background())
			}
		}
	}
}

func routes(answer string) http.Handler {
	var failing sync.Map
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, answer) })
	mux.HandleFunc("/peer", func(w http.ResponseWriter, r *http.Request) {
		address, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprintln(w, address)
	})
	mux.HandleFunc("/log/{line}", func(_ http.ResponseWriter, r *http.Request) { fmt.Println(r.PathValue("line")) })
	mux.HandleFunc("/fail/{check}", func(_ http.ResponseWriter, r *http.Request) { failing.Store(r.PathValue("check"), true) })
	mux.HandleFunc("/pass/{check}", func(_ http.ResponseWriter, r *http.Request) { failing.Delete(r.PathValue("check")) })
	mux.HandleFunc("/check/{check}", func(w http.ResponseWriter, r *http.Request) {
		if _, fails := failing.Load(r.PathValue("check")); fails {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/grpc.health.v1.Health/Check", answerHealth(func(check string) bool {
		_, fails := failing.Load(check)
		return fails
	}))
	return mux
}

func answerTCP(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		fmt.Fprintln(conn, "tcp")
		conn.Close()
	}
}

func answerUDP(address string) error {
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	for {
		_, from, err := conn.ReadFrom(make([]byte, 512))
		if err != nil {
			return err
		}
		if _, err := conn.WriteTo([]byte("udp\n"), from); err != nil {
			return err
		}
	}
}
