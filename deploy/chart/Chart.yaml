apiVersion: v2
name: stowage
description: Rebalances a cluster on a schedule, and places pods in batches
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
