---
# A scenario to copy into your own project. It tries your settings on a real API server and a simulated firewall.
# Name your settings file below, describe your network in files/lab.yml, and put your Services in files/services.yml.
prerun: false # The Python package opnsense-lb brings the collection.
dependency:
  enabled: false
ansible:
  cfg:
    defaults:
      callback_result_format: yaml
  env:
    # MOLECULE_PROJECT_DIRECTORY is the root of your project.
    SETTINGS_FILE: ${MOLECULE_SCENARIO_DIRECTORY}/files/settings.yml
  playbooks:
    create: create.yml
    prepare: prepare.yml
    converge: converge.yml
    verify: verify.yml
    destroy: destroy.yml
scenario:
  test_sequence: [create, prepare, converge, idempotence, verify, destroy]
