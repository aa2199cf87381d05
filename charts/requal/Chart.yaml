apiVersion: v2
name: requal
description: A recovery control plane for AI agents
type: application
version: 0.2.0
