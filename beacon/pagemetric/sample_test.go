package pagemetric_test

import (
	"fmt"
	"time"

	"github.com/timetrack/timetrack/beacon/pagemetric"
	"github.com/timetrack/timetrack/tracker/timing"
)

func ExampleSampleLabel() {
	for _, share := range []float64{1, 0.995, 0.1, 0.025, 0.0001} {
		var loads timing.Series
		loads.Observe(time.Second)
		loads.Tallies.Add(pagemetric.Unsampled, pagemetric.Million-uint64(share*pagemetric.Million))
		fmt.Printf("%q\n", pagemetric.SampleLabel(&loads))
	}
	// Output:
	// ""
	// ""
	// "10% sample"
	// "2.5% sample"
	// "0.01% sample"
}
