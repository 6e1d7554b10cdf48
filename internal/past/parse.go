package past

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// layouts are the forms of a date and time that [ParseTime] takes. One with no offset is in local time.
var layouts = func() (all []string) {
	for _, clock := range []string{"T15:04:05", "T15:04", " 15:04:05", " 15:04"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700"} {
			all = append(all, time.DateOnly+clock+zone)
		}
	}
	return append(all, time.DateOnly)
}()

var (
	durationTerm = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-z]+),? ?`)
	units        = map[string]time.Duration{
		"s sec secs second seconds": time.Second, "m min mins minute minutes": time.Minute, "h hr hrs hour hours": time.Hour,
		"d day days": 24 * time.Hour, "w week weeks": 7 * 24 * time.Hour,
	}
)

// ParseTime reads the value of --at: a date, a date and time, a time of today, or a duration such as "2h ago". A time
// that names no zone is in that of now. A time after now is an error.
func ParseTime(text string, now time.Time) (time.Time, error) {
	spaced := strings.Join(strings.Fields(text), " ")
	at, ok := parseAgo(strings.ToLower(spaced), now)
	if !ok {
		at, ok = parseDate(strings.ToUpper(spaced), now)
	}
	switch {
	case !ok || at.Before(time.Unix(0, 0)):
		return time.Time{}, fmt.Errorf("%q is not a time that plunge can read; write it as in 2026-01-02T15:04:05Z, '2026-01-02 15:04' (local time) or '2h ago'", text)
	case at.After(now):
		return time.Time{}, fmt.Errorf("%q is %s, which is in the future; it is now %s", text, Format(at), Format(now.Truncate(time.Second)))
	}
	return at, nil
}

func parseDate(text string, now time.Time) (time.Time, bool) {
	text = strings.Replace(text, " UTC", "Z", 1)
	for _, layout := range layouts {
		for _, day := range []string{"", now.Format(time.DateOnly) + " "} {
			if at, err := time.ParseInLocation(layout, day+text, now.Location()); err == nil {
				return at, true
			}
		}
	}
	return time.Time{}, false
}

// parseAgo reads a duration such as "1d12h" or "2 hours ago", and returns the time that long before now, in whole
// seconds. It reports false for any other text, and for a duration that reaches back to 1970.
func parseAgo(text string, now time.Time) (time.Time, bool) {
	ago, ok := ParseDuration(strings.TrimSuffix(strings.TrimPrefix(text, "-"), " ago"))
	return time.Unix(now.Unix()-int64(ago.Seconds()), 0), ok && ago.Seconds() < float64(now.Unix())
}

// ParseDuration reads a duration such as "1d12h" or "90 days". It reports false for any other text, and for over 200 years.
func ParseDuration(text string) (time.Duration, bool) {
	const longest = 200 * 365 * 24 * time.Hour
	var seconds float64
	for rest := strings.ToLower(text); ; {
		match := durationTerm.FindStringSubmatch(rest)
		if match == nil || unitOf(match[2]) == 0 {
			return 0, false
		}
		count, _ := strconv.ParseFloat(match[1], 64)
		if seconds += count * unitOf(match[2]).Seconds(); seconds > longest.Seconds() {
			return 0, false
		}
		if rest = rest[len(match[0]):]; rest == "" {
			return time.Duration(seconds * float64(time.Second)), true
		}
	}
}

func unitOf(word string) time.Duration {
	for names, unit := range units {
		if strings.Contains(" "+names+" ", " "+word+" ") {
			return unit
		}
	}
	return 0
}
