package victoria

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
)

// maxLineBytes is ten times what a week of the minute tier takes for one histogram.
const maxLineBytes = 256 << 20

// A line is one series in the JSON format of import and export. Nearly all of that is numbers, on which
// encoding/json is several times slower than the engine, so it is used for the labels only.
type line[Labels any] struct {
	Metric     Labels
	Values     []float64
	Timestamps []int64 // In milliseconds, rising.
}

// What stands around the three parts of a line. A label cannot hold any of it, since its quotes would be escaped.
const (
	beforeLabels     = `{"metric":`
	beforeValues     = `,"values":[`
	beforeTimestamps = `],"timestamps":[`
	afterTimestamps  = `]}`
)

func writeLines[Labels any](w io.Writer, lines []*line[Labels]) error {
	var text []byte
	for _, l := range lines {
		metric, err := json.Marshal(l.Metric)
		if err != nil {
			return err
		}
		text = append(append(append(text[:0], beforeLabels...), metric...), beforeValues...)
		for _, value := range l.Values {
			if whole := int64(value); float64(whole) == value {
				text = append(strconv.AppendInt(text, whole, 10), ',')
			} else {
				text = append(strconv.AppendFloat(text, value, 'g', -1, 64), ',')
			}
		}
		text = append(bytes.TrimSuffix(text, []byte(",")), beforeTimestamps...)
		for _, stamp := range l.Timestamps {
			text = append(strconv.AppendInt(text, stamp, 10), ',')
		}
		text = append(bytes.TrimSuffix(text, []byte(",")), afterTimestamps+"\n"...)
		if _, err := w.Write(text); err != nil {
			return err
		}
	}
	return nil
}

// readLines decodes an export, until visit returns false. The line is valid during the call.
func readLines(body io.Reader, visit func(*line[labels]) bool) error {
	var l line[labels]
	scanner := bufio.NewScanner(body)
	scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
	for scanner.Scan() {
		if err := l.parse(scanner.Bytes()); err != nil {
			return fmt.Errorf("reading an export: %w", err)
		}
		if !visit(&l) {
			return nil
		}
	}
	return scanner.Err()
}

// parse reuses the memory of l. Of the samples that repeated writes left at one time, it keeps the largest, as the
// engine's own deduplication would.
func (l *line[Labels]) parse(text []byte) error {
	metric, rest, _ := bytes.Cut(bytes.TrimPrefix(text, []byte(beforeLabels)), []byte(beforeValues))
	values, rest, _ := bytes.Cut(rest, []byte(beforeTimestamps))
	stamps, whole := bytes.CutSuffix(rest, []byte(afterTimestamps))
	if !whole {
		return fmt.Errorf("%.80q is not a series with values and timestamps", text)
	}
	*l = line[Labels]{Values: l.Values[:0], Timestamps: l.Timestamps[:0]}
	for len(values) > 0 || len(stamps) > 0 {
		value, err := cutNumber(&values)
		if err != nil {
			return err
		}
		stamp, err := cutNumber(&stamps)
		if err != nil {
			return err
		}
		if last := len(l.Values) - 1; last >= 0 && l.Timestamps[last] == int64(stamp) {
			l.Values[last] = max(l.Values[last], value)
		} else {
			l.Values, l.Timestamps = append(l.Values, value), append(l.Timestamps, int64(stamp))
		}
	}
	return json.Unmarshal(metric, &l.Metric)
}

// cutNumber takes the first number off a list.
func cutNumber(list *[]byte) (float64, error) {
	text, whole := *list, int64(0)
	for i := range min(len(text), 16) { // Nearly all are a few digits and a comma.
		if text[i] == ',' && i > 0 {
			*list = text[i+1:]
			return float64(whole), nil
		} else if text[i]-'0' > 9 {
			break
		}
		whole = 10*whole + int64(text[i]-'0')
	}
	text, *list, _ = bytes.Cut(text, []byte(","))
	return strconv.ParseFloat(string(text), 64)
}
