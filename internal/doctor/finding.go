package doctor

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Verdict is how much a finding matters. A greater one is worse.
type Verdict int

// The verdicts.
const (
	Healthy Verdict = iota
	// Noted is worth knowing, and needs nothing done.
	Noted
	// Differs means that the database and Google disagree.
	Differs
	// Broken keeps Berth from working, or the doctor from telling.
	Broken
)

func (v Verdict) String() string { return [...]string{"ok", "note", "DIFFERS", "BROKEN"}[v] }

// ExitCode is 1 when something is broken, 2 when there are only differences, and else 0.
func (v Verdict) ExitCode() int { return [...]int{0, 0, 2, 1}[v] }

// Finding is the result of one check.
type Finding struct {
	Verdict       Verdict
	Subject, Text string
	// Mends are shell commands.
	Mends []string
}

// String is a line for the finding and one for each command.
func (f Finding) String() string {
	text := fmt.Sprintf("%-8s %s", f.Verdict, oneLine(f.Subject+": "+f.Text))
	for _, mend := range f.Mends {
		text += "\n         $ " + oneLine(mend)
	}
	return text
}

// oneLine keeps text that others wrote from steering a terminal or posing as a command.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
}

var plainWord = regexp.MustCompile(`^[\w@:,./=-]+$`)

// command joins words so that a shell reads the same words back.
func command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
