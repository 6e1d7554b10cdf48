package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/plunge-iac/plunge/internal/report"
)

// heading returns the fields that begin each report: the version of its format, and the store.
func (p *process) heading() report.Heading {
	return report.Heading{Version: report.Version, Store: p.choice.URL.String()}
}

// show prints a report as JSON, or as text that fits the terminal.
func (a *app) show(found interface{ Text(report.Screen) string }, asJSON bool) error {
	if asJSON {
		return printJSON(found)
	}
	_, err := fmt.Print(found.Text(a.screenOf(os.Stdout)))
	return err
}

func (a *app) screenOf(file *os.File) report.Screen {
	screen := report.Screen{Start: a.start}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil {
		screen.Width, screen.Colour = width, a.settings.Env.Get("NO_COLOR") == "" && a.settings.Env.Get("TERM") != "dumb"
	}
	return screen
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printable quotes a name that has control characters, so that printing it cannot steer the terminal.
func printable(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.Quote(name)
	}
	return name
}
