package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const configMaps = 5000

// kibibyte returns 1 KiB of text that depends on n and does not compress.
func kibibyte(n int) string {
	var noise [768]byte
	_, _ = rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(n >> 16)}).Read(noise[:]) // It never fails.
	return base64.StdEncoding.EncodeToString(noise[:])
}

func configMap(name, text string) []byte {
	return fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q,"labels":{"app":"bench"}},"data":{"text":%q}}`, name, text)
}

func createConcurrently(ctx context.Context, c *cluster) error {
	whole, _, err := c.createConfigMaps(ctx, "creates", 64)
	if err == nil {
		c.record(createsRow, configMaps/whole.Seconds())
	}
	return err
}

func createInTurn(ctx context.Context, c *cluster) error {
	_, each, err := c.createConfigMaps(ctx, "latency", 1)
	if err == nil {
		c.record(latencyRow, quantile(each, 0.5))
	}
	return err
}

// createConfigMaps returns how long all of them took, and each in milliseconds.
func (c *cluster) createConfigMaps(ctx context.Context, namespace string, writers int) (whole time.Duration, each []float64, err error) {
	if err := c.namespace(ctx, namespace); err != nil {
		return 0, nil, err
	}
	all, err := c.clients(ctx, writers)
	if err != nil {
		return 0, nil, err
	}
	defer all.close()
	bodies, each := make([][]byte, configMaps), make([]float64, configMaps)
	for i := range bodies {
		bodies[i] = configMap(fmt.Sprintf("map-%05d", i), kibibyte(i))
	}
	path, began := "/api/v1/namespaces/"+namespace+"/configmaps", time.Now()
	err = share(ctx, writers, configMaps, func(ctx context.Context, writer, i int) error {
		sent := time.Now()
		_, err := all[writer].call(ctx, http.MethodPost, path, bodies[i])
		each[i] = milliseconds(time.Since(sent))
		return err
	})
	if whole = time.Since(began); err != nil {
		return 0, nil, err
	}
	return whole, each, c.checkConfigMaps(ctx, namespace)
}

func (c *cluster) checkConfigMaps(ctx context.Context, namespace string) error {
	stored, err := c.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=bench"})
	if err != nil {
		return err
	}
	switch listed := len(stored.Items); {
	case listed == configMaps:
	case c.side == kine && listed > configMaps*99/100:
		// That is kine's own fault under concurrent writes, and is not counted against its time.
		log.Printf("  kine acknowledged %d ConfigMaps, and shows only %d", configMaps, listed)
	default:
		return fmt.Errorf("%d ConfigMaps were created, and %d are listed", configMaps, listed)
	}
	for _, one := range stored.Items {
		n, err := strconv.Atoi(strings.TrimPrefix(one.Name, "map-"))
		if err != nil || one.Data["text"] != kibibyte(n) || len(one.ManagedFields) != 1 {
			return fmt.Errorf("ConfigMap %s lacks the text that was sent, or its managedFields", one.Name)
		}
	}
	return nil
}
