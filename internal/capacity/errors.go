package capacity

import (
	"errors"
	"fmt"
	"time"
)

// Code is the stable name of a way in which a call is turned down.
type Code string

// The codes of the API's problem documents.
const (
	Malformed          Code = "MALFORMED"
	Unauthenticated    Code = "UNAUTHENTICATED"
	Forbidden          Code = "FORBIDDEN"
	PolicyDenied       Code = "POLICY_DENIED"
	NoQuota            Code = "NO_QUOTA"
	OverBudget         Code = "OVER_BUDGET"
	SelfApproval       Code = "SELF_APPROVAL"
	NotFound           Code = "NOT_FOUND"
	NameInUse          Code = "NAME_IN_USE"
	WrongState         Code = "WRONG_STATE"
	StaleRevision      Code = "STALE_REVISION"
	Protected          Code = "PROTECTED"
	InUse              Code = "IN_USE"
	BookingConflict    Code = "BOOKING_CONFLICT"
	PreconditionFailed Code = "PRECONDITION_FAILED"
	TooLarge           Code = "TOO_LARGE"
	Invalid            Code = "INVALID"
	RateLimited        Code = "RATE_LIMITED"
	Unavailable        Code = "UNAVAILABLE"
)

// FieldError names one field of the input and says how to mend it.
type FieldError struct {
	Field   string
	Message string
}

// Error is a refusal that is safe to show to the caller.
type Error struct {
	Code Code
	// Detail says what is wrong and what to do about it.
	Detail     string
	Fields     []FieldError
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Detail }

// Errorf returns an Error with that code.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// Invalidf returns an INVALID error about one field.
func Invalidf(field, format string, args ...any) error {
	return InvalidFields([]FieldError{{Field: field, Message: fmt.Sprintf(format, args...)}})
}

// InvalidFields returns an INVALID error about the fields, or nil for none.
func InvalidFields(fields []FieldError) error {
	if len(fields) == 0 {
		return nil
	}
	detail := fields[0].Field + ": " + fields[0].Message
	if more := len(fields) - 1; more > 0 {
		detail += fmt.Sprintf(" (and %d more)", more)
	}
	return &Error{Code: Invalid, Detail: detail, Fields: fields}
}

// CodeOf returns the code of the Error in err's chain, or "".
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}
