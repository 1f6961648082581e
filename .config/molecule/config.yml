---
# What the scenarios in molecule/ share. Each has a lab of its own: a real API server and a simulated firewall.
prerun: false # It would install the collection. The link in src/ansible_collections makes that needless.
dependency:
  enabled: false
ansible:
  cfg:
    defaults:
      callback_result_format: yaml
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/src
  playbooks:
    create: ../shared/create.yml
    prepare: ../shared/prepare.yml
    converge: ../shared/converge.yml
    destroy: ../shared/destroy.yml
