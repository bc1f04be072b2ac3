package index

import (
	"context"
	"net/http"

	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
)

type request[R any] struct {
	UIN   uint32    `json:"uin"`
	Kinds []string  `json:"kinds,omitempty"`
	Kind  string    `json:"kind,omitempty"`
	ID    int64     `json:"id,omitempty"`
	IDs   []int64   `json:"ids,omitempty"`
	Row   R         `json:"row,omitempty"`
	Only  Selection `json:"only,omitzero"`
}

// Handler serves the calls that a [Client] makes.
func (s *Server) Handler() *http.ServeMux {
	mux := http.NewServeMux()
	rpc.Handle(mux, "Get", func(ctx context.Context, r request[Row]) (reply map[string][]Row, err error) {
		reply = map[string][]Row{}
		for _, kind := range r.Kinds {
			if reply[kind], err = s.Get(ctx, r.UIN, kind); err != nil {
				return nil, err
			}
		}
		return reply, nil
	})
	rpc.Handle(mux, "Row", func(ctx context.Context, r request[Row]) (Row, error) {
		return s.Row(ctx, r.UIN, r.Kind, r.ID)
	})
	rpc.Handle(mux, "List", func(ctx context.Context, r request[Row]) (Page[Row], error) {
		return s.List(ctx, r.UIN, r.Kind, r.Only)
	})
	rpc.Handle(mux, "Add", func(ctx context.Context, r request[Row]) (int64, error) {
		return s.Add(ctx, r.UIN, r.Kind, r.Row)
	})
	rpc.Handle(mux, "Set", func(ctx context.Context, r request[Row]) (rpc.None, error) {
		return rpc.None{}, s.Set(ctx, r.UIN, r.Kind, r.ID, r.Row)
	})
	rpc.Handle(mux, "Remove", func(ctx context.Context, r request[Row]) (rpc.None, error) {
		return rpc.None{}, s.Remove(ctx, r.UIN, r.Kind, r.IDs...)
	})
	rpc.Handle(mux, "Stats", func(context.Context, rpc.None) (CacheStats, error) {
		return s.Storage.CacheStats(), nil
	})
	mux.HandleFunc("POST /Check", s.serveCheck)
	mux.HandleFunc("POST /Backup", s.serveBackup)
	return mux
}
