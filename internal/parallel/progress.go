package parallel

import (
	"fmt"
	"sync"
)

// TimesWithProgress is [Times] that tells how far it has got. It calls show with a line such as "reading stacks: 3 of 500" at the
// start and after each call, and with "" at the end. No two calls of show overlap.
func TimesWithProgress(limit, n int, label string, show func(line string), do func(i int)) {
	var mu sync.Mutex
	done := 0
	tell := func() { show(fmt.Sprintf("%s: %d of %d", label, done, n)) }
	tell()
	defer show("")
	Times(limit, n, func(i int) {
		do(i)
		mu.Lock()
		defer mu.Unlock()
		done++
		tell()
	})
}
