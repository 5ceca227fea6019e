package main

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"time"
)

// review is as much of an AdmissionReview as the webhook uses.
type review struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Request    struct {
		UID    string `json:"uid"`
		Object struct {
			Metadata struct {
				Labels map[string]string `json:"labels"`
			} `json:"metadata"`
			Data map[string]string `json:"data"`
		} `json:"object"`
	} `json:"request,omitzero"`
	Response reviewResponse `json:"response"`
}

type reviewResponse struct {
	UID     string `json:"uid"`
	Allowed bool   `json:"allowed"`
	Status  struct {
		Message string `json:"message"`
	} `json:"status,omitzero"`
	PatchType string `json:"patchType,omitempty"`
	Patch     []byte `json:"patch,omitempty"`
}

// admit is a webhook for ConfigMaps on port 8443, with the certificate and key that are in $CERT
// and $KEY. It refuses an object whose key, or label of that name, is "forbidden", and signs any other with the pod's name.
func admit() error {
	pair, err := tls.X509KeyPair([]byte(os.Getenv("CERT")), []byte(os.Getenv("KEY")))
	if err != nil {
		return err
	}
	pod, err := os.Hostname()
	if err != nil {
		return err
	}
	server := &http.Server{Addr: ":8443", TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}}, ReadHeaderTimeout: time.Minute}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked review
		if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		object := asked.Request.Object
		response := reviewResponse{UID: asked.Request.UID, Allowed: object.Data["key"] != "forbidden" && object.Metadata.Labels["key"] != "forbidden"}
		if response.Allowed {
			response.PatchType, response.Patch = "JSONPatch", fmt.Appendf(nil, `[{"op":"add","path":"/data/seen-by","value":%q}]`, pod)
		} else {
			response.Status.Message = "that value is forbidden"
		}
		if err := json.NewEncoder(w).Encode(review{APIVersion: asked.APIVersion, Kind: asked.Kind, Response: response}); err != nil {
			fmt.Println(err)
		}
	})
	return server.ListenAndServeTLS("", "")
}
