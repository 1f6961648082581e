---
requires_ansible: ">=2.19.0"
plugin_routing:
  modules:
    claim: {action_plugin: opnsense_lb.kubernetes.step}
    firewall: {action_plugin: opnsense_lb.kubernetes.step}
    plan: {action_plugin: opnsense_lb.kubernetes.step}
    release: {action_plugin: opnsense_lb.kubernetes.step}
    report: {action_plugin: opnsense_lb.kubernetes.step}
    tool: {action_plugin: opnsense_lb.kubernetes.step}
