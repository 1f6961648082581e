---
requires_ansible: ">=2.19.0"
plugin_routing:
  action:
    claim: {redirect: opnsense_lb.kubernetes.step}
    firewall: {redirect: opnsense_lb.kubernetes.step}
    plan: {redirect: opnsense_lb.kubernetes.step}
    release: {redirect: opnsense_lb.kubernetes.step}
    report: {redirect: opnsense_lb.kubernetes.step}
    tool: {redirect: opnsense_lb.kubernetes.step}
