apiVersion: v2
name: opnsense-lb
description: Kubernetes LoadBalancer Services on an OPNsense firewall
type: application
version: 0.2.0
appVersion: 0.2.0
keywords: [loadbalancer, opnsense, networking]
