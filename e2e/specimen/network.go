package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/websocket"
)

var errNetworkUsage = errors.New(`usage:
  specimen net site                       show requests on 8080, answer UDP with the pod's name on 5353, and DNS on 5300
  specimen net flow ADDRESS               send datagrams from one socket, and print each new answer, until standard input ends
  specimen net ask udp|tcp QUESTION...    print a line of records for each question, such as "SRV NAME" or "PTR ADDRESS"`)

func network(args []string) error {
	switch {
	case len(args) == 1 && args[0] == "site":
		return site()
	case len(args) == 2 && args[0] == "flow":
		return flow(args[1])
	case len(args) > 2 && args[0] == "ask":
		for _, question := range args[2:] {
			kind, name, _ := strings.Cut(question, " ")
			if err := ask(args[1], kind, name); err != nil {
				return err
			}
		}
		return nil
	}
	return errNetworkUsage
}

// site repeats what a WebSocket at /socket sends, and begins an answer that never ends at /stream.
func site() error {
	pod, err := os.Hostname()
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, pod, r.Proto, r.Host, r.RequestURI)
		_ = r.Header.Write(w)
	})
	mux.Handle("/socket", websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }))
	mux.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "begun")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	server := &http.Server{Addr: ":8080", Handler: mux, ReadHeaderTimeout: time.Minute, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	failed := make(chan error, 3)
	go func() { failed <- replyOverUDP(":5353", func([]byte) []byte { return []byte(pod + "\n") }) }()
	go func() { failed <- replyOverUDP(":5300", resolveOutside) }()
	go func() { failed <- server.ListenAndServe() }()
	return <-failed
}

func replyOverUDP(address string, reply func([]byte) []byte) error {
	conn, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	for buffer := make([]byte, 1500); ; {
		n, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return err
		}
		_, _ = conn.WriteTo(reply(buffer[:n]), from)
	}
}

// resolveOutside knows one name.
func resolveOutside(query []byte) []byte {
	var m dnsmessage.Message
	if m.Unpack(query) != nil || len(m.Questions) != 1 {
		return nil
	}
	m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
	if q := m.Questions[0]; q.Name.String() != "outside.test." {
		m.RCode = dnsmessage.RCodeNameError
	} else if q.Type == dnsmessage.TypeA {
		m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: [4]byte{192, 0, 2, 53}}}}
	}
	answer, _ := m.Pack()
	return answer
}

func flow(address string) error {
	conn, err := net.Dial("udp", address)
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = conn.Close()
	}()
	go func() {
		for range time.Tick(50 * time.Millisecond) {
			fmt.Fprintln(conn, "hello")
		}
	}()
	for last, buffer := "", make([]byte, 512); ; {
		n, err := conn.Read(buffer)
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		if answer := string(buffer[:n]); err == nil && answer != last {
			last = answer
			fmt.Print(answer)
		}
	}
}

func ask(transport, kind, name string) (err error) {
	ctx, resolver := context.Background(), net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, transport, address)
	}}
	var answers []string
	switch kind {
	case "A":
		answers, err = resolver.LookupHost(ctx, name)
	case "PTR":
		answers, err = resolver.LookupAddr(ctx, name)
	case "CNAME":
		answers = []string{""}
		answers[0], err = resolver.LookupCNAME(ctx, name)
	case "SRV":
		var records []*net.SRV
		_, records, err = resolver.LookupSRV(ctx, "", "", name)
		for _, record := range records {
			answers = append(answers, fmt.Sprint(record.Target, ":", record.Port))
		}
	default:
		return errNetworkUsage
	}
	fmt.Println(strings.Join(answers, " "))
	return err
}
