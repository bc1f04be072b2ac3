package main

import (
	"context"
	"net/http"

	"github.com/timetrack/timetrack/collector"
	"github.com/timetrack/timetrack/collector/otlp"
)

func (s *suite) mountOTLP() error {
	options := s.Config.OTLP
	options.Logger = s.Log
	receiver := otlp.New(options, s.Store)
	s.Server.Handle(collector.Write, "POST "+otlp.HTTPPath, receiver)
	s.Server.Handle(collector.Write, "POST "+otlp.GRPCPath, http.HandlerFunc(receiver.ServeGRPC))
	s.Go(func(ctx context.Context) error {
		receiver.Run(ctx)
		return nil
	})
	s.OnClose(func() error {
		receiver.Flush(context.Background())
		return nil
	})
	return nil
}
