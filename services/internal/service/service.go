// Package service gives every long-running program the same start, logs and shutdown.
package service

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Main runs a service until it fails or is told to stop, and then exits the process.
func Main(name string, run func(context.Context) error) {
	log := &batched{out: os.Stderr}
	if err := configureLogs(name, log); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	go pace(ctx)
	err := run(ctx)
	asked := ctx.Err() != nil
	stop()
	if err != nil && !asked {
		slog.Error(err.Error())
		os.Exit(1)
	}
	slog.Info("stopped")
	log.flush()
}

func configureLogs(name string, log *batched) error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(Setting("WHERRY_LOG_LEVEL", "info"))); err != nil {
		return fmt.Errorf("WHERRY_LOG_LEVEL must be debug, info, warn or error: %w", err)
	}
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler
	switch format := Setting("WHERRY_LOG_FORMAT", "text"); format {
	case "text":
		handler = slog.NewTextHandler(log, options)
	case "json":
		handler = slog.NewJSONHandler(log, options)
	default:
		return fmt.Errorf("WHERRY_LOG_FORMAT must be text or json, not %q", format)
	}
	if level > slog.LevelDebug {
		handler = newThrifty(handler)
	}
	slog.SetDefault(slog.New(prompt{handler, log}).With("service", name))
	return nil
}

// Setting returns an environment variable, or fallback if it is unset or empty.
func Setting(name, fallback string) string {
	value := cmp.Or(os.Getenv(name), fallback)
	asked.Store(name, value)
	return value
}

// Credentials returns the folder that holds this service's identity.
func Credentials() string { return Setting("WHERRY_CREDENTIALS", "/run/wherry") }

// NoNATS is the NATSURL of a service that takes its feed over gRPC, which is encrypted.
const NoNATS = "off"

// NATSURL returns where the feed's NATS server listens.
func NATSURL() string { return Setting("NATS_URL", "nats://nats:4222") }

// Pause waits for d, and reports false if ctx ended first.
func Pause(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
