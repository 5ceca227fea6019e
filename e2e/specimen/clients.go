package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

const patience = 20 * time.Second

// A Service picks an endpoint for each connection, so none is used twice.
var client = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

func fetch(url string) (string, error) {
	response, err := client.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", url, response.Status)
	}
	return string(body), err
}

func get(url string, times int) error {
	for range times {
		body, err := fetch(url)
		if err != nil {
			return err
		}
		fmt.Print(body)
	}
	return nil
}

// load prints each answer the first time that it sees it, and each failure.
func load(url string) error {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	seen, served, lost := map[string]bool{}, 0, 0
	for pace := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-pace {
		body, err := fetch(url)
		if err != nil {
			lost++
			fmt.Println("lost:", err)
			continue
		}
		served++
		if !seen[body] {
			seen[body] = true
			fmt.Print(body)
		}
	}
	fmt.Printf("%d served, %d lost\n", served, lost)
	return nil
}

func dial(network, address string) error {
	conn, err := net.DialTimeout(network, address, patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	if network == "udp" {
		fmt.Fprintln(conn, "hello")
	}
	line, err := bufio.NewReader(conn).ReadString('\n')
	fmt.Print(line)
	return err
}

// connect gives up early, because tests also use it where packets are dropped.
func connect(address string) error {
	conn, err := net.DialTimeout("tcp", address, 3*time.Second)
	if err != nil {
		return err
	}
	return conn.Close()
}

func resolve(name string) error {
	addresses, err := net.LookupHost(name)
	if err != nil {
		return err
	}
	fmt.Println(strings.Join(addresses, "\n"))
	return nil
}
