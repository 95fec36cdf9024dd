apiVersion: v2
name: familiard
description: A self-hosted GitHub App that runs coding agents in a sandbox and brings back pull requests
type: application
version: 0.1.0
appVersion: 0.1.0
# The first release in which user namespaces and an unmasked /proc need no feature gate.
kubeVersion: ">=1.33.0-0"
