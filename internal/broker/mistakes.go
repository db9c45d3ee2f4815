package broker

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/berth/berth/internal/auth"
	"github.com/berth/berth/internal/capacity"
	"github.com/berth/berth/internal/tree"
)

// The bounds of what admins and owners may store. Every replica keeps the rules
// in memory, and sums of units must not overflow.
const (
	maxSettingUnits = 1_000_000_000_000
	maxSettingList  = 1000
	maxSettingText  = 2000
)

var (
	// A tenant's name is the value of a label on its resources at Google.
	tenantNameForm = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)
	objectNameForm = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,62}$`)
	// The dots and the colon are those of a project that is scoped to a domain.
	projectIDForm = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]{0,62}:)?[a-z][a-z0-9-]{0,62}$`)
)

// mistakes collects what is wrong with an object, so that one answer names it all.
type mistakes []capacity.FieldError

func (m *mistakes) add(field, format string, args ...any) {
	if len(*m) < tree.MaxErrors {
		*m = append(*m, capacity.FieldError{Field: field, Message: fmt.Sprintf(format, args...)})
	}
}

func (m *mistakes) when(wrong bool, field, message string) {
	if wrong {
		m.add(field, "%s", message)
	}
}

func (m *mistakes) err() error { return capacity.InvalidFields(*m) }

// agree checks a name that the body may repeat against the one in the path.
func (m *mistakes) agree(field, inBody, inPath string) {
	if inBody != "" && inBody != inPath {
		m.add(field, "is %.100q, but the path says %.100q; make them agree, or leave it out", inBody, inPath)
	}
}

func (m *mistakes) objectName(inBody, name string) {
	m.agree("name", inBody, name)
	if !objectNameForm.MatchString(name) {
		m.add("name", "%.100q is not a name; use up to 63 letters, digits, dots, hyphens and underscores, and start with a letter or digit", name)
	}
}

func (m *mistakes) tenantName(field, name string) {
	if !tenantNameForm.MatchString(name) {
		m.add(field, "%.100q is not a tenant's name; use up to 63 lower-case letters, digits, hyphens and underscores, and start with a letter or digit", name)
	}
}

func (m *mistakes) projectID(field, id string) {
	if !projectIDForm.MatchString(id) {
		m.add(field, "%.100q is not a project's id; write one such as ml-prod, not a number, a pattern or a display name", id)
	}
}

func (m *mistakes) subject(field, text string) string {
	subject, err := auth.ParseSubject(text)
	if err != nil {
		m.add(field, "%v", err)
	}
	return subject
}

func (m *mistakes) units(field string, n int64) {
	if n < 0 || n > maxSettingUnits {
		m.add(field, "is %d; write a number from 0 to %d", n, maxSettingUnits)
	}
}

func (m *mistakes) count(field string, n int) {
	if n > maxSettingList {
		m.add(field, "has %d entries; keep to %d", n, maxSettingList)
	}
}

func (m *mistakes) list(field string, items []string, check func(field, item string)) {
	m.count(field, len(items))
	for i, item := range items {
		check(tree.Index(field, i), item)
	}
}

func (m *mistakes) text(field, text string) {
	if len(text) > maxSettingText {
		m.add(field, "has %d bytes; keep to %d", len(text), maxSettingText)
	}
}

// duration reads a duration, which is 0 when it is absent.
func (m *mistakes) duration(field, text string) time.Duration {
	if text == "" {
		return 0
	}
	d, err := capacity.ParseDuration(text)
	if err != nil {
		m.add(field, "%.300v", err)
	}
	return d
}

// period reads a duration that is absent or above zero.
func (m *mistakes) period(field, text string) time.Duration {
	known := len(*m)
	d := m.duration(field, text)
	if text != "" && d == 0 && len(*m) == known {
		m.add(field, "is zero; write a longer time, or leave it out for the default")
	}
	return d
}

// moment reads a time or a date from a query, in which a plus that was not
// escaped has become a space.
func (m *mistakes) moment(field, text string, fallback time.Time) time.Time {
	if text == "" {
		return fallback
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(text, " ", "+", 1)); err == nil && t.Year() >= 1970 && t.Year() <= 2200 {
			return t.UTC().Truncate(time.Microsecond)
		}
	}
	m.add(field, "%.100q is not a time from 1970 to 2200; write a date such as 2027-01-31, or a time such as 2027-01-31T09:00:00Z", text)
	return fallback
}

func (m *mistakes) dollars(field string, number *json.Number) *decimal.Decimal {
	if number == nil {
		return nil
	}
	const mostDigits = 30
	// Comparing or printing a decimal takes time that grows with its digits and its exponent.
	amount, err := decimal.NewFromString(fmt.Sprintf("%.*s", 2*mostDigits, *number))
	if err != nil || len(*number) > 2*mostDigits || amount.Exponent() > mostDigits || amount.Exponent() < -mostDigits ||
		amount.IsNegative() || amount.GreaterThan(decimal.NewFromInt(maxSettingUnits)) {
		m.add(field, "is %.40s; write an amount from 0 to %d", *number, maxSettingUnits)
		return nil
	}
	return &amount
}

func dollarsForm(amount *decimal.Decimal) *json.Number {
	return formOf(amount, func(d decimal.Decimal) json.Number { return json.Number(d.String()) })
}

func durationForm(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return capacity.FormatDuration(d)
}
