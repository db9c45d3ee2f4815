// Package gcp is the only part of Berth that talks to Google Cloud. It has one
// driver for each kind, and turns whatever Google answers into the neutral
// observations, operations and failures of package capacity.
//
// Google's SDKs write every request: its route, its query and its body. The
// answers are read here, from the bytes that Google sent, because the SDKs drop
// fields and states that are newer than they are, reject an operation whose
// details have a type that they do not know, and report a failed Compute
// operation as if the poll had failed.
//
// No call is retried. Every error from a call is a *capacity.Failure, whose
// class tells the caller whether the call can have taken effect.
package gcp
