package indexsvc

import (
	"context"
	"errors"
	"math"
	"net/http/httptest"
	"testing"

	"github.com/timetrack/timetrack/indexsvc/barrel"
	"github.com/timetrack/timetrack/indexsvc/index"
	"github.com/timetrack/timetrack/indexsvc/load"
	"github.com/timetrack/timetrack/indexsvc/newmail"
)

const mailsPerUser = 20 // About 1,900 bytes.

var sampleMail = index.Row{
	"folder": index.Inbox, "from": "newsletter@example.com", "subject": "Itinerary 123", "received": int64(1_800_000_000),
	"size": int64(12_345), "body": "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "read": false,
}

type newMailService interface {
	Check(ctx context.Context, uin uint32) ([]newmail.Notice, error)
	Add(ctx context.Context, uin uint32, notice newmail.Notice) error
	Seen(ctx context.Context, uin uint32, id int64) error
}

// BenchmarkWholeMix runs the original's day, checks included. Without NewMailSvr a check reads the user's
// mail index, as it did in the original. With it, reads and writes also keep NewMailSvr up to date.
func BenchmarkWholeMix(b *testing.B) {
	ctx := b.Context()
	table, err := index.ParseTable(index.DefaultTable)
	must(b, err)
	storage, err := index.Open(b.TempDir(), index.Options{Options: barrel.Options{NoSync: true}, CacheBytes: cacheBytes})
	must(b, err)
	defer storage.Close()
	server := &index.Server{Storage: storage, Table: table}
	for range mailsPerUser {
		_, err := server.Add(ctx, 0, index.KindMail, sampleMail)
		must(b, err)
	}
	record, err := storage.Get(ctx, 0, 0)
	must(b, err)
	for uin := range uint32(users) {
		must(b, storage.Put(ctx, uin, 0, record))
	}
	notices, err := newmail.Open(b.TempDir(), newmail.Options{NoSync: true})
	must(b, err)
	defer notices.Close()
	indexHTTP, noticesHTTP := httptest.NewServer(server.Handler()), httptest.NewServer(notices.Handler())
	defer indexHTTP.Close()
	defer noticesHTTP.Close()
	client := index.Client{Address: indexHTTP.Listener.Addr().String()}

	// A write changes a row, so that the records keep their size however long the benchmark runs.
	steps := newScript(load.NewMix(users, 3).Next)
	for _, level := range []struct {
		name        string
		read, write func(uin uint32) error
		newMail     newMailService
	}{{
		"in-process",
		func(uin uint32) error { _, err := server.Get(ctx, uin, index.KindMail); return err },
		func(uin uint32) error { return server.Set(ctx, uin, index.KindMail, mailsPerUser, sampleMail) },
		notices,
	}, {
		"over-http",
		func(uin uint32) error { _, err := client.Get(ctx, uin, index.KindMail); return err },
		func(uin uint32) error { return client.Set(ctx, uin, index.KindMail, mailsPerUser, sampleMail) },
		newmail.Client{Address: noticesHTTP.Listener.Addr().String()},
	}} {
		with := func() {
			var err error
			switch step, _ := steps.next(); step.operation {
			case load.Check:
				_, err = level.newMail.Check(ctx, step.uin)
			case load.Read:
				err = errors.Join(level.read(step.uin), level.newMail.Seen(ctx, step.uin, math.MaxInt64))
			case load.Write:
				err = errors.Join(level.write(step.uin), level.newMail.Add(ctx, step.uin, newmail.Notice{ID: 1, From: "newsletter@example.com", Subject: "Itinerary 123"}))
			}
			if err != nil {
				b.Error(err)
			}
		}
		without := func() {
			run := level.read
			step, _ := steps.next()
			if step.operation == load.Write {
				run = level.write
			}
			if err := run(step.uin); err != nil {
				b.Error(err)
			}
		}
		b.Run(level.name, func(b *testing.B) { takeTurns(b, 4, contender{"with", with}, contender{"without", without}) })
	}
}
