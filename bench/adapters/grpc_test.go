package adapters

import (
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"testing"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/test/bufconn"

	"github.com/timetrack/timetrack/tracker"
	"github.com/timetrack/timetrack/tracker/grpctrack"
)

// connect joins a real client and server in memory.
func connect(b *testing.B, serverOptions []grpc.ServerOption, dialOptions ...grpc.DialOption) *grpc.ClientConn {
	listener, server := bufconn.Listen(1<<20), grpc.NewServer(serverOptions...)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "bench.Echo", HandlerType: (*any)(nil), Streams: []grpc.StreamDesc{echoStream}}, struct{}{})
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	b.Cleanup(server.Stop)
	conn, err := grpc.NewClient("passthrough:///memory", append(dialOptions, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))...)
	check(b, err)
	b.Cleanup(func() { check(b, conn.Close()) })
	return conn
}

func checkHealth(conn *grpc.ClientConn) call {
	client := grpc_health_v1.NewHealthClient(conn)
	return func(ctx context.Context) error {
		_, err := client.Check(ctx, &grpc_health_v1.HealthCheckRequest{})
		return err
	}
}

var echoStream = grpc.StreamDesc{StreamName: "Echo", ClientStreams: true, ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) error {
	for {
		var message grpc_health_v1.HealthCheckRequest
		if err := stream.RecvMsg(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.SendMsg(&message); err != nil {
			return err
		}
	}
}}

// echo returns a call that opens a stream, sends messages, and reads them back.
func echo(messages int) func(*grpc.ClientConn) call {
	return func(conn *grpc.ClientConn) call {
		return func(ctx context.Context) error {
			stream, err := conn.NewStream(ctx, &echoStream, "/bench.Echo/Echo")
			var message grpc_health_v1.HealthCheckRequest
			for i := 0; i < messages && err == nil; i++ {
				err = stream.SendMsg(&message)
			}
			if err == nil {
				err = stream.CloseSend()
			}
			for err == nil {
				err = stream.RecvMsg(&message)
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
	}
}

// BenchmarkGRPC times client and server together, on one core, so that all their work shows as time.
func BenchmarkGRPC(b *testing.B) {
	for _, kind := range []struct {
		name string
		on   func(*grpc.ClientConn) call
	}{{"unary", checkHealth}, {"stream-of-1", echo(1)}, {"stream-of-10", echo(10)}} {
		b.Run(kind.name, func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
			compare(b, kind.on(connect(b, nil)),
				func(t *tracker.Tracker) call {
					return kind.on(connect(b, grpctrack.ServerOptions(t, grpctrack.Options{}), grpctrack.DialOptions(grpctrack.Options{})...))
				},
				func(t telemetry) call {
					options := []otelgrpc.Option{otelgrpc.WithTracerProvider(t.traces), otelgrpc.WithMeterProvider(t.metrics), otelgrpc.WithPropagators(t.propagator)}
					return kind.on(connect(b, []grpc.ServerOption{grpc.StatsHandler(otelgrpc.NewServerHandler(options...))},
						grpc.WithStatsHandler(otelgrpc.NewClientHandler(options...))))
				})
		})
	}
}
