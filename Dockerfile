FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags '-s -w' -o bin/image/ ./cmd/server ./cmd/berth

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/bin/image/ /usr/local/bin/
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENV BERTH_LISTEN=:8080
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/server"]
CMD ["serve"]
