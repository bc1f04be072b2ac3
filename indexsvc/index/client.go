package index

import (
	"context"

	"github.com/timetrack/timetrack/indexsvc/internal/rpc"
)

// A Client calls an IndexServer.
type Client rpc.Peer

// Get reads some kinds of a user's data in one call.
func (c Client) Get(ctx context.Context, uin uint32, kinds ...string) (UserData, error) {
	return rpc.Call[UserData](ctx, rpc.Peer(c), "Get", request[any]{UIN: uin, Kinds: kinds})
}

// Mail reads one row of the mail index.
func (c Client) Mail(ctx context.Context, uin uint32, id int64) (Mail, error) {
	return rpc.Call[Mail](ctx, rpc.Peer(c), "Row", request[any]{UIN: uin, Kind: KindMail, ID: id})
}

// ListMail reads one page of a folder. See [Selection].
func (c Client) ListMail(ctx context.Context, uin uint32, folder string, before int64, limit int) (Page[Mail], error) {
	only := Selection{Field: "folder", Value: folder, Before: before, Limit: limit}
	return rpc.Call[Page[Mail]](ctx, rpc.Peer(c), "List", request[any]{UIN: uin, Kind: KindMail, Only: only})
}

// Add appends a row, given as a [Row] or a struct such as [Mail], and returns its id.
func (c Client) Add(ctx context.Context, uin uint32, kind string, row any) (int64, error) {
	return rpc.Call[int64](ctx, rpc.Peer(c), "Add", request[any]{UIN: uin, Kind: kind, Row: row})
}

// Set changes the given fields of a row.
func (c Client) Set(ctx context.Context, uin uint32, kind string, id int64, changes Row) error {
	_, err := rpc.Call[rpc.None](ctx, rpc.Peer(c), "Set", request[Row]{UIN: uin, Kind: kind, ID: id, Row: changes})
	return err
}

// Remove deletes rows.
func (c Client) Remove(ctx context.Context, uin uint32, kind string, ids ...int64) error {
	_, err := rpc.Call[rpc.None](ctx, rpc.Peer(c), "Remove", request[any]{UIN: uin, Kind: kind, IDs: ids})
	return err
}

// CacheStats reports the server's cache.
func (c Client) CacheStats(ctx context.Context) (CacheStats, error) {
	return rpc.Call[CacheStats](ctx, rpc.Peer(c), "Stats", rpc.None{})
}
