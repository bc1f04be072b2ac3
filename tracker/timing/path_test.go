package timing

import (
	"fmt"
	"strings"
	"testing"
	"unsafe"
)

// The memory of a name may later hold another, as after a garbage collection.
func TestNamesAtOneAddressStayApart(t *testing.T) {
	paths, buffer := NewPaths(), make([]byte, 0, 16)
	found := map[[2]string]*Path{}
	for round := range 2 {
		for i := range 1000 {
			buffer = fmt.Appendf(buffer[:0], "name%04d", i/2)
			backend, name := []string{"", "db"}[i%2], unsafe.String(&buffer[0], len(buffer))
			path := paths.Named(RootPath, backend, name)
			if path.Name != name || path.Backend != backend {
				t.Fatalf("%q of %q was found as %q of %q", name, backend, path.Name, path.Backend)
			}
			key := [2]string{backend, strings.Clone(name)}
			if round == 0 {
				found[key] = path
			} else if path != found[key] || paths.Named(RootPath, backend, key[1]) != path {
				t.Fatalf("%q was added again", key)
			}
		}
	}
}
