package client

import (
	"context"
	"log/slog"
	"time"

	wherryv1 "wherry.dev/wherry/proto/wherry/v1"
)

const (
	// ReportEvery is how often a report is repeated to the only gateway.
	ReportEvery = 10 * time.Second
	// reportSoon is for after a failure, and for where another gateway may have started and knows of none.
	reportSoon    = 2 * time.Second
	reportTimeout = 5 * time.Second
)

// Report tells the gateway that the caller's view has taken effect up to revision.
func (c *Client) Report(ctx context.Context, revision int64) error {
	_, err := c.feed.Report(ctx, &wherryv1.ReportRequest{Revision: revision})
	return err
}

// TryReport is Report for a service that keeps reporting. It returns how soon to do so again.
func (c *Client) TryReport(ctx context.Context, revision int64) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	if err := c.Report(ctx, revision); err != nil {
		slog.Debug("could not report to the gateway", "revision", revision, "error", err)
		return reportSoon
	}
	if c.several.Load() {
		return reportSoon
	}
	return ReportEvery
}
