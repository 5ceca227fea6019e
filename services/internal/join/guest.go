package join

import (
	"context"
	"net/http"
	"net/netip"
)

// The routes of a token that is for another host. They answer until it expires.
const (
	// ImagesPath has GuestImage and GuestAnchorImage, for `docker load`.
	ImagesPath = Path + "/images"
	// TermsPath has the Terms.
	TermsPath = Path + "/terms"
	// ReadyPath answers once the node would run a pod.
	ReadyPath = Path + "/ready"
)

// The images that the gateway makes of its own programs.
const (
	GuestImage       = "wherry-node:latest"
	GuestAnchorImage = "wherry-node-anchor:1"
)

// NetworkKey has Terms.Network, in the Secret of a node that is on another host.
const NetworkKey = "network"

// Invitation is what `wherry node token` makes its command of.
type Invitation struct {
	Name    string `json:"name"`
	Token   string `json:"token"`
	Expires string `json:"expires"`
	// Server is the API's host and port, and ServerKey the SHA-256 of its public key in base64, for curl.
	Server    string `json:"server"`
	ServerKey string `json:"serverKey"`
}

// Terms are what a host needs to make its node.
type Terms struct {
	Cluster string `json:"cluster"`
	// Admission changes when a node is removed and another gets its name.
	Admission string `json:"admission"`
	// Joined says that some host has the node's keys already.
	Joined bool `json:"joined"`
	// Network is the range of the host's Docker network, which no other host has.
	Network netip.Prefix `json:"network"`
	RPCPort uint16       `json:"rpcPort"`
	// Settings are those that the node takes over from the server's.
	Settings map[string]string `json:"settings"`
}

// Terms asks for those of the token's node.
func (a Applicant) Terms(ctx context.Context) (terms Terms, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*attemptTimeout)
	defer cancel()
	_, err = a.call(ctx, http.MethodGet, TermsPath, nil, &terms)
	return terms, err
}

// AwaitReady returns once the token's node is usable, or the gateway has given up on that.
func (a Applicant) AwaitReady(ctx context.Context) error {
	_, err := a.call(ctx, http.MethodGet, ReadyPath, nil, &struct{}{})
	return err
}
