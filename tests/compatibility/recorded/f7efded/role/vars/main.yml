---
# The public variables, with their defaults and environment names, are declared in meta/argument_specs.yml.
_opnsense_lb_settings: "{{ _opnsense_lb_checked.settings }}"
