---
namespace: opnsense_lb
name: kubernetes
version: 0.1.0
readme: README.md
description: Kubernetes LoadBalancer Services on an OPNsense firewall
authors: [The opnsense-lb maintainers]
license: [GPL-3.0-or-later]
tags: [networking, kubernetes, opnsense, loadbalancer]
dependencies:
  kubernetes.core: ">=6.0.0,<7.0.0"
build_ignore:
  - .*
  - "*.tar.gz"
  - Makefile
  - ansible.cfg
  - benchmarks
  - deploy
  - dist
  - docs/*.py
  - inventory
  - molecule
  - pyproject.toml
  - src
  - tests
