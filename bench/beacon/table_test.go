package beacon_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/timetrack/timetrack/beacon/geo"
)

// BenchmarkTable loads simulated calibration tables, whose rows are in no order and a tenth of them IPv6.
func BenchmarkTable(b *testing.B) {
	for _, rows := range []int{10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(rows, "-rows"), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 2))
			text := []byte("IP range,Region,Carrier\r\n")
			for _, n := range random.Perm(rows) {
				network := fmt.Sprintf("%d.%d.%d", 1+n>>16, n>>8&255, n&255)
				switch {
				case n%10 == 9:
					text = fmt.Appendf(text, "2001:db8:%x:%x::/64", n>>16, n&0xffff)
				case n%2 == 1:
					text = fmt.Appendf(text, "%s.10 - %[1]s.99", network)
				default:
					text = fmt.Appendf(text, "%s.0/24", network)
				}
				text = fmt.Appendf(text, ",Region %d,Carrier %d\r\n", n%300, n%40)
			}
			b.ReportAllocs()
			for b.Loop() {
				table, err := geo.ParseTable(bytes.NewReader(text))
				if err != nil || table.Lookup(netip.MustParseAddr("1.0.2.7")).Region != "Region 2" {
					b.Fatal("the table was misread: ", err)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/load")
		})
	}
}
