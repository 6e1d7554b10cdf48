package settings

import (
	"fmt"
	"path/filepath"
	"strings"
)

// Report is the --report flag. Its Path is empty if no report is wanted.
type Report struct {
	Path       string
	IsMarkdown bool
}

func (v variables) report() (Report, error) {
	path := v.text(reportVariable)
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case path == "", extension == ".json", extension == ".md":
		return Report{Path: path, IsMarkdown: extension == ".md"}, nil
	default:
		return Report{}, fmt.Errorf("--report or %s is %q; give a file whose name ends with .json for JSON, or with .md for Markdown", reportVariable, path)
	}
}

// WithReport names the report's file, as --report does.
func (s Settings) WithReport(path string) Settings { return s.with(reportVariable, path) }
