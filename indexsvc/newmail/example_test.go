package newmail_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/timetrack/timetrack/indexsvc/newmail"
)

func Example() {
	dir, err := os.MkdirTemp("", "newmail")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir) //nolint:errcheck // A temporary folder.
	store, err := newmail.Open(dir, newmail.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()

	ctx := context.Background()
	if err := store.Add(ctx, 42, newmail.Notice{ID: 7, From: "bob@example.com", Subject: "Hello"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(store.Check(ctx, 42))
	if err := store.Seen(ctx, 42, 7); err != nil {
		log.Fatal(err)
	}
	fmt.Println(store.Check(ctx, 42))
	// Output:
	// [{7 bob@example.com Hello}] <nil>
	// [] <nil>
}
