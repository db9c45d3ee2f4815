// Package conformance tries Google's own gcloud on the simulator. Its tests need
// gcloud on PATH and the build tag "conformance".
package conformance
