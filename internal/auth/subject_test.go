package auth

import (
	"strings"
	"testing"
)

func TestASubjectHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		" Ada.O'Neil+tpu@Example.COM\n": "ada.o'neil+tpu@example.com",
		"group:ML Team":                 "group:ML Team",
		"group:ml@example.com":          "group:ml@example.com",
		"Robot:vision.CI":               "robot:vision.ci",
		"admin":                         "admin",
	} {
		if got, err := ParseSubject(text); got != want || err != nil {
			t.Errorf("ParseSubject(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestOtherTextIsNoSubject(t *testing.T) {
	for _, text := range []string{
		"", "ada", "@example.com", "a@b@example.com", "a b@example.com", "Ada <a@example.com>", "a@example.com,b@example.com",
		"group:", "group:a\nb", "robot:vision", "robot:.ci", "robot:vision.ci@example.com", "role:admin", "berth:worker",
		strings.Repeat("a", 255) + "@example.com",
	} {
		if got, err := ParseSubject(text); err == nil {
			t.Errorf("ParseSubject(%q) = %q", text, got)
		}
	}
}
