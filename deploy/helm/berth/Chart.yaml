apiVersion: v2
name: berth
description: Shares scarce Google Cloud capacity among teams.
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
