package timing

import (
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

// A Path is a call with the chain of calls that led to it. It never changes, and is safe to share.
// Equal paths are usually, but not always, the same pointer.
type Path struct {
	// The program counter that names the call. For a call that is known by its name, it is where that name first lay
	// in memory, or zero: most names are constants, and so are found again without being hashed.
	site      uintptr
	parent    *Path
	base      *Path  // What children have as their parent: the path itself, or past MaxDepth, a stand-in.
	childSeed uint64 // The hash of base.
	hash      uint64
	depth     int

	// Literal marks a call site within a function literal.
	Literal       bool
	Backend, Name string
}

// RootPath stands for the entry point of any request.
var RootPath = func() *Path {
	root := new(Path)
	root.base = root
	return root
}()

// Parent returns the path of p's caller, or nil for RootPath.
func (p *Path) Parent() *Path { return p.parent }

// maxPaths bounds the memory of Paths, with room for MaxWindowCalls. A full table starts afresh, which costs only time.
const maxPaths = 1 << 16

// Paths finds each Path again without locking or allocating. It is safe for concurrent use.
type Paths struct {
	slots atomic.Pointer[[]atomic.Pointer[Path]] // Open addressing; a power of two long, with four slots for each path.
	seed  maphash.Seed

	mu    sync.Mutex // Held to add.
	count int
}

// NewPaths returns an empty table.
func NewPaths() *Paths {
	t := &Paths{seed: maphash.MakeSeed()}
	t.slots.Store(new(make([]atomic.Pointer[Path], 256)))
	return t
}

func mix(seed, key uint64) uint64 { return (seed ^ key) * 0x9e3779b97f4a7c15 >> 32 }

// AtSite returns the path of the call that [Paths.AddSite] added for a program counter, or nil.
func (t *Paths) AtSite(parent *Path, site uintptr) *Path {
	slots := *t.slots.Load()
	for i := mix(parent.childSeed, uint64(site)); ; i++ {
		if p := slots[i&uint64(len(slots)-1)].Load(); p == nil || p.site == site && p.parent == parent.base {
			return p
		}
	}
}

// AddSite adds the path of a call that is known by its program counter.
func (t *Paths) AddSite(parent *Path, site uintptr, name string, literal bool) *Path {
	return t.add(parent, &Path{site: site, hash: mix(parent.childSeed, uint64(site)), Name: CleanName(name), Literal: literal})
}

// Named returns the path of a call that is known by its name, and for a backend operation, by its backend.
func (t *Paths) Named(parent *Path, backend, name string) *Path {
	site := uintptr(unsafe.Pointer(unsafe.StringData(name)))
	p := t.AtSite(parent, site)
	if p == nil {
		return t.byName(parent, backend, name, site)
	}
	if p.Name == name && p.Backend == backend {
		return p
	}
	return t.byName(parent, backend, name, 0)
}

func (t *Paths) byName(parent *Path, backend, name string, site uintptr) *Path {
	key := maphash.String(t.seed, name)
	if backend != "" {
		key = key*31 + maphash.String(t.seed, backend)
	}
	hash := mix(parent.childSeed, key)
	slots := *t.slots.Load()
	for i := hash; ; i++ {
		p := slots[i&uint64(len(slots)-1)].Load()
		if p == nil {
			break
		}
		if p.hash == hash && p.parent == parent.base && p.Name == name && p.Backend == backend {
			return p
		}
	}
	if cleanBackend, cleanName := CleanName(backend), CleanName(name); cleanBackend != backend || cleanName != name {
		return t.byName(parent, cleanBackend, cleanName, site)
	}
	// Cloned, since a name may be a small part of a large string.
	return t.add(parent, &Path{site: site, hash: hash, Backend: strings.Clone(backend), Name: strings.Clone(name)})
}

func (t *Paths) add(parent, p *Path) *Path {
	p.parent, p.depth = parent.base, parent.base.depth+1
	p.base, p.childSeed = p, p.hash<<32|p.hash
	switch {
	case p.depth == MaxDepth:
		p.base = &Path{parent: p.parent, depth: MaxDepth, childSeed: p.childSeed, Name: Other}
		p.base.base = p.base
	case p.depth > MaxDepth:
		// All deeper levels share one set of paths, so endless recursion adds none.
		p.base, p.childSeed = p.parent, parent.childSeed
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	slots := *t.slots.Load()
	if t.count++; t.count > len(slots)/4 {
		old := slots
		if t.count > maxPaths {
			old, t.count = nil, 1
		}
		larger := make([]atomic.Pointer[Path], max(2*len(old), 256))
		for i := range old {
			if kept := old[i].Load(); kept != nil {
				insertPath(larger, kept)
			}
		}
		slots = larger
		t.slots.Store(&larger)
	}
	insertPath(slots, p)
	return p
}

// insertPath makes p findable by its hash and by its site, which may take a slot each.
func insertPath(slots []atomic.Pointer[Path], p *Path) {
	insert := func(i uint64) {
		for ; ; i++ {
			if slot := &slots[i&uint64(len(slots)-1)]; slot.Load() == p || slot.CompareAndSwap(nil, p) {
				return
			}
		}
	}
	if insert(p.hash); p.site != 0 {
		insert(mix(p.parent.childSeed, uint64(p.site)))
	}
}
