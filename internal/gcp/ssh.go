package gcp

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w.:=@%+/-]+$`)

// sshCommand spells a gcloud command that is safe to paste into a shell.
func sshCommand(group, name, project, zone string, flags ...string) string {
	words := append([]string{name, "--project=" + project, "--zone=" + zone}, flags...)
	if strings.HasPrefix(name, "-") {
		// gcloud would take the name for a flag.
		return ""
	}
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return "gcloud " + group + " ssh " + strings.Join(words, " ")
}
