// Package clusterdns answers pods' DNS queries: the cluster's own names from the cache, and others
// by asking the host's resolver, if that is allowed.
package clusterdns

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"wherry.dev/wherry/services/internal/cache"
)

const (
	// maxAliases ends a loop of ExternalName Services.
	maxAliases = 8
	// maxWaiting is how many queries may wait for the upstream resolver or the first snapshot. More are refused.
	maxWaiting     = 512
	forwardTimeout = 4 * time.Second
	// udpSize is the largest answer that is sent over UDP. It needs no fragments on any usual link.
	udpSize = 1232
)

// Server is the DNS server of one node.
type Server struct {
	Cache *cache.Cache
	// Upstream is the resolver for names outside the cluster. If it is empty, none of them exists.
	Upstream string
	// Patience is how long a query may wait for the cache's first snapshot.
	Patience time.Duration

	waiting atomic.Int32
}

// Listen opens an address for UDP and TCP.
func Listen(address string) (net.PacketConn, net.Listener, error) {
	tcp, err := net.Listen("tcp4", address)
	if err != nil {
		return nil, nil, fmt.Errorf("listening for DNS queries: %w", err)
	}
	udp, err := net.ListenPacket("udp4", address)
	if err != nil {
		_ = tcp.Close()
		return nil, nil, fmt.Errorf("listening for DNS queries: %w", err)
	}
	return udp, tcp, nil
}

// Serve answers queries until ctx ends or a socket fails, and closes both.
func (s *Server) Serve(ctx context.Context, udp net.PacketConn, tcp net.Listener) error {
	defer udp.Close()
	defer tcp.Close()
	failed := make(chan error, 2)
	for _, server := range []*dns.Server{{PacketConn: udp, Handler: s, UDPSize: udpSize}, {Listener: tcp, Handler: s}} {
		go func() { failed <- server.ActivateAndServe() }()
	}
	select {
	case err := <-failed:
		return fmt.Errorf("serving DNS: %w", err)
	case <-ctx.Done():
		return nil
	}
}

// ServeDNS implements dns.Handler.
func (s *Server) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	transport := w.LocalAddr().Network()
	reply := new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	switch {
	case len(query.Question) != 1:
		reply.Rcode = dns.RcodeFormatError
	case query.Opcode != dns.OpcodeQuery || query.Question[0].Qclass != dns.ClassINET:
		reply.Rcode = dns.RcodeNotImplemented
	default:
		s.resolve(reply, query.Question[0], transport)
	}
	size := dns.MinMsgSize
	if extension := query.IsEdns0(); extension != nil {
		size = min(int(extension.UDPSize()), udpSize)
		reply.SetEdns0(udpSize, false)
	}
	if transport == "tcp" {
		size = dns.MaxMsgSize
	}
	reply.Truncate(size)
	if err := w.WriteMsg(reply); err != nil {
		slog.Debug("could not answer a DNS query", "client", w.RemoteAddr(), "error", err)
	}
}

// resolve fills in the reply to a question, following aliases.
func (s *Server) resolve(reply *dns.Msg, question dns.Question, transport string) {
	for range maxAliases {
		e, loaded := s.lookup(question.Name)
		if e.zone == "" {
			s.forward(reply, question, transport)
			return
		}
		if !loaded {
			e, loaded = s.lookupOnceLoaded(question.Name)
		}
		if !loaded {
			break // "No such name" would be wrong, and clients would remember it.
		}
		reply.Authoritative = true
		answers := e.answers(question)
		if len(answers) == 0 {
			reply.Ns = []dns.RR{authority(e.zone)}
			if !e.exists {
				reply.Rcode = dns.RcodeNameError
			}
			return
		}
		reply.Answer = append(reply.Answer, answers...)
		alias, ok := answers[0].(*dns.CNAME)
		if !ok || question.Qtype == dns.TypeCNAME {
			s.addTargets(reply)
			return
		}
		question.Name = alias.Target
	}
	reply.Answer, reply.Rcode = nil, dns.RcodeServerFailure
}

func (s *Server) lookup(name string) (e entry, loaded bool) {
	s.Cache.Read(func(state *cache.State) { e, loaded = lookup(state, dns.CanonicalName(name)), state.Revision > 0 })
	return e, loaded
}

// lookupOnceLoaded holds a query that has arrived before the first snapshot, because resolvers take
// any answer for final.
func (s *Server) lookupOnceLoaded(name string) (e entry, loaded bool) {
	defer s.waiting.Add(-1)
	if s.waiting.Add(1) <= maxWaiting {
		ctx, cancel := context.WithTimeout(context.Background(), s.Patience)
		defer cancel()
		_ = s.Cache.Reach(ctx, 1) // The lookup tells.
	}
	return s.lookup(name)
}

// answers returns the records that a question asks for. They are shuffled, because most clients
// take the first.
func (e entry) answers(question dns.Question) []dns.RR {
	var answers []dns.RR
	for _, record := range e.records {
		if h := record.Header(); h.Rrtype == question.Qtype || h.Rrtype == dns.TypeCNAME || question.Qtype == dns.TypeANY {
			h.Name = question.Name
			answers = append(answers, record)
		}
	}
	rand.Shuffle(len(answers), func(i, j int) { answers[i], answers[j] = answers[j], answers[i] })
	return answers
}

// addTargets saves the client a query for the address of each SRV record's target.
func (s *Server) addTargets(reply *dns.Msg) {
	// Each costs a pass over the Service's endpoints, and many would not fit in a datagram anyway.
	const most = 16
	for _, record := range reply.Answer[:min(len(reply.Answer), most)] {
		if port, ok := record.(*dns.SRV); ok {
			e, _ := s.lookup(port.Target)
			reply.Extra = append(reply.Extra, e.answers(dns.Question{Name: port.Target, Qtype: dns.TypeA})...)
		}
	}
	reply.Extra = dns.Dedup(reply.Extra, nil)
}

// forward completes a reply with what the upstream resolver says. The client's own transport is
// used, so that a truncated answer makes the client ask again over TCP.
func (s *Server) forward(reply *dns.Msg, question dns.Question, transport string) {
	if s.Upstream == "" {
		// Resolvers give up at once on this code, and retry on any other.
		if len(reply.Answer) == 0 {
			reply.Rcode = dns.RcodeNameError
		}
		return
	}
	defer s.waiting.Add(-1)
	if s.waiting.Add(1) > maxWaiting {
		reply.Rcode = dns.RcodeRefused
		return
	}
	client := dns.Client{Net: transport, Timeout: forwardTimeout}
	answer, _, err := client.Exchange(new(dns.Msg).SetQuestion(question.Name, question.Qtype).SetEdns0(udpSize, false), s.Upstream)
	if err != nil {
		slog.Debug("the upstream resolver did not answer", "name", question.Name, "error", err)
		reply.Rcode = dns.RcodeServerFailure
		return
	}
	reply.Answer, reply.Ns = append(reply.Answer, answer.Answer...), answer.Ns
	reply.Rcode, reply.Truncated = answer.Rcode, answer.Truncated
}
