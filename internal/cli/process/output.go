package process

import (
	"encoding/json"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/plunge-iac/plunge/internal/report"
)

// Heading returns the fields that begin each report: the version of its format, and the store.
func (p *Process) Heading() report.Heading {
	return report.Heading{Version: report.Version, Store: p.Choice.URL.String()}
}

// Show prints a report as JSON, or as text that fits the terminal.
func (a *App) Show(found interface{ Text(report.Screen) string }, asJSON bool) error {
	if asJSON {
		return PrintJSON(found)
	}
	_, err := fmt.Print(found.Text(a.ScreenOf(os.Stdout)))
	return err
}

// ScreenOf describes the terminal that file is, if it is one.
func (a *App) ScreenOf(file *os.File) report.Screen {
	screen := report.Screen{Start: a.Start}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil {
		screen.Width, screen.Colour = width, a.Settings.Env.Get("NO_COLOR") == "" && a.Settings.Env.Get("TERM") != "dumb"
	}
	return screen
}

// PrintJSON prints a value on stdout as indented JSON.
func PrintJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
