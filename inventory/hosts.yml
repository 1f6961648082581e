---
# A host is one cluster with its firewall. Nothing connects to it: the pass runs where Ansible does.
# This one takes its settings from the environment or from `-e @settings.yml`. See also example.yml.
all:
  hosts:
    localhost:
      ansible_connection: local
