package simulation

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/plunge-iac/plunge/stores"
)

var errTimeout = errors.New("the store did not answer")

// network is one process's way to a store. Each request takes time to get there, and its reply to come back.
type network struct {
	*process
	store *store
}

// flakiness is the number of requests to a flaky store for each that has a given fault.
const flakiness = 36

// rollFor returns the dice for a request. A lease's key has a random part, which is left out.
func (n network) rollFor(operation, key string) dice {
	if before, _, isLease := strings.Cut(key, "/runs/"); isLease {
		key = before
	}
	return n.roll(operation, key)
}

// travel is a request's or a reply's way.
func (n network) travel(d *dice) error {
	if n.faults.slowStore && d.oneIn(4) {
		return n.wait(d.upTo(time.Second))
	}
	return n.wait(d.upTo(15 * time.Millisecond))
}

// isInstant reports whether a read takes no time, and never fails. Two reads have to, since other goroutines wait on a lock meanwhile, and
// the fake clock cannot advance then: that of the store's ID, and the listing of the objects that a stack has released.
func (n network) isInstant(key string) bool {
	return !n.isRacing || strings.HasSuffix(key, "plunge-store.json") || strings.Contains(key, "/released/") && strings.HasSuffix(key, "/")
}

// read makes a request that changes nothing.
func (n network) read(operation, key string, do func(*dice) error) error {
	d := n.rollFor(operation, key)
	if err := n.travel(&d); err != nil {
		return err
	}
	var fails bool
	n.world.locked(func() {
		if fails = time.Now().Before(n.cutOffUntil); !fails && n.faults.flakyStore && d.oneIn(4*flakiness) {
			fails = true
			n.fault("failed read")
		}
	})
	if fails {
		return errTimeout
	}
	err := do(&d)
	if dead := n.travel(&d); dead != nil {
		return dead
	}
	return err
}

func (n network) Get(ctx context.Context, key string) (object stores.Object, err error) {
	get := func(*dice) (err error) {
		object, err = n.store.Get(ctx, key)
		n.world.locked(func() { n.trail.versions[object.Version] = true })
		return err
	}
	if n.isInstant(key) {
		err = get(nil)
	} else {
		err = n.read("get", key, get)
	}
	if err != nil {
		return stores.Object{}, err
	}
	return object, nil
}

// List is not atomic. It has two pages, which are read at different times.
func (n network) List(ctx context.Context, prefix string) (entries []stores.Entry, err error) {
	if n.isInstant(prefix) {
		return n.store.List(ctx, prefix)
	}
	err = n.read("list", prefix, func(d *dice) (err error) {
		if entries, err = n.store.List(ctx, prefix); err != nil || len(entries) < 2 {
			return err
		}
		entries = entries[:1+d.below(len(entries)-1)]
		if err := n.travel(d); err != nil {
			return err
		}
		later, err := n.store.List(ctx, prefix)
		last := entries[len(entries)-1].Key
		entries = append(entries, slices.DeleteFunc(later, func(entry stores.Entry) bool { return entry.Key <= last })...)
		return err
	})
	if err != nil {
		return nil, err
	}
	return entries, nil
}

func (n network) Create(ctx context.Context, key string, body []byte) (stores.Version, error) {
	return n.write(ctx, key, body, "")
}

func (n network) Update(ctx context.Context, key string, body []byte, seen stores.Version) (stores.Version, error) {
	if seen == "" {
		return "", stores.ErrConflict
	}
	return n.write(ctx, key, body, seen)
}

func (n network) Delete(ctx context.Context, key string, seen stores.Version) error {
	_, err := n.write(ctx, key, nil, seen)
	return err
}

// land makes a write, and has it checked.
func (n network) land(key string, body []byte, seen stores.Version) (version stores.Version, err error) {
	n.world.mu.Lock()
	defer n.world.mu.Unlock()
	switch ctx := context.Background(); {
	case body == nil:
		err = n.store.Delete(ctx, key, seen)
	case seen == "":
		version, err = n.store.Create(ctx, key, body)
	default:
		version, err = n.store.Update(ctx, key, body, seen)
	}
	if err == nil {
		n.world.checkWrite(n.process, key, body, seen)
		n.trail.versions[version] = true
	}
	return version, err
}

func (n network) write(ctx context.Context, key string, body []byte, seen stores.Version) (version stores.Version, err error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if !n.isRacing {
		return n.land(key, body, seen)
	}
	d := n.rollFor("write", key)
	n.world.locked(n.moment)
	if err := n.travel(&d); err != nil {
		return "", err
	}
	var fault string
	n.world.locked(func() {
		if time.Now().Before(n.cutOffUntil) {
			fault = "no answer"
		} else if kind := d.below(flakiness); n.faults.flakyStore && kind < 3 {
			fault = []string{"failed write", "lost reply", "late write"}[kind]
			n.fault(fault)
			n.trace("    of %s", key)
		}
	})
	switch fault {
	case "", "lost reply":
		version, err = n.land(key, body, seen)
	case "late write":
		delay := d.upTo([]time.Duration{100 * time.Millisecond, time.Second, 40 * time.Second}[d.below(3)])
		n.world.racing.Go(func() {
			time.Sleep(delay)
			if _, err := n.land(key, body, seen); err == nil {
				n.world.locked(func() { n.fault("late write that lands") })
			}
		})
	}
	n.world.locked(n.moment)
	if dead := n.travel(&d); dead != nil {
		return "", dead
	}
	if fault != "" {
		return "", errTimeout
	}
	return version, err
}
