//go:build !linux

package main

import (
	"context"
	"errors"
	"net"
)

func dialerIn(int) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("the benchmark enters network namespaces, which only Linux has")
	}
}
