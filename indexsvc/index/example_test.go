package index_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/timetrack/timetrack/indexsvc/index"
)

// A new kind is a line in the field table.
func ExampleServer() {
	dir, err := os.MkdirTemp("", "index")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // A temporary folder.
	storage, err := index.Open(dir, index.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer storage.Close()
	table, err := index.ParseTable(index.DefaultTable + "6,notes,1,text,string\n6,notes,2,done,bit\n")
	if err != nil {
		log.Fatal(err)
	}

	server, ctx := index.Server{Storage: storage, Table: table}, context.Background()
	if _, err := server.Add(ctx, 1, "notes", index.Row{"text": "milk"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(server.Get(ctx, 1, "notes"))
	// Output: [map[done:false id:1 text:milk]] <nil>
}
