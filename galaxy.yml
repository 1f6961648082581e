---
namespace: opnsense_lb
name: kubernetes
version: 0.2.0
readme: README.md
description: Kubernetes LoadBalancer Services on an OPNsense firewall
authors: [The opnsense-lb maintainers]
license: [GPL-3.0-or-later]
tags: [networking, kubernetes, opnsense, loadbalancer]
dependencies:
  kubernetes.core: ">=6.0.0,<7.0.0"
# Galaxy can only be told what to leave out, so most of these match whatever is unlike the product's files.
# `make dist` is exact, since it builds from the files that git tracks. A * also matches a /.
build_ignore:
  - "[!CLRdmpr]*" # All at the top but CHANGELOG.md, LICENSE, README.md, docs, meta, plugins, roles and the like
  - deploy
  - dist
  - molecule
  - docs/*[!d]
  - meta/[!r]*
  - playbooks/*[!l]
  - plugins/*.[!p]*
  - roles/[!o]*
  - roles/opnsense_lb/[!mt]*
  - roles/*/*/*[!l]
  - "*/.*"
  - "*.[!mpy]*" # With the next three, every ending but .md, .py and .yml
  - "*.m[!d]*"
  - "*.p[!y]*"
  - "*.y[!m]*"
