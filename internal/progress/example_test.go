package progress_test

import (
	"fmt"
	"os"

	"github.com/timetrack/timetrack/internal/progress"
)

func ExampleStart() {
	days := []string{"Monday", "Tuesday"}
	task := progress.Start(os.Stderr, "replaying days", int64(len(days)))
	for range days {
		task.Add(1)
	}
	task.Done()
	fmt.Println("replayed", len(days), "days")
	// Output: replayed 2 days
}
