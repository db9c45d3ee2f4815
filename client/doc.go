// Package client is the Go client of Berth's API. Its types and calls are
// generated from openapi.yaml; New, Read and Follow make them brief to use:
//
//	berth, err := client.New("https://berth.example.com", token)
//	...
//	request, err := client.Read[client.Request](berth.GetRequest(ctx, "vision", "train-7b", nil))
//	if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Code == client.CodeNotFound {
//		...
//	}
package client

//go:generate oapi-codegen -config oapi-codegen.yaml ../openapi.yaml
