---
- name: Reconcile
  block:
    - name: Take the lock, read and plan
      opnsense_lb.kubernetes.plan:
        teardown: "{{ _opnsense_lb_is_teardown }}"
      register: _opnsense_lb_plan

    - name: Claim addresses
      when: _opnsense_lb_plan.has_work
      opnsense_lb.kubernetes.claim:

    - name: Write the firewall
      when: _opnsense_lb_plan.has_work
      opnsense_lb.kubernetes.firewall:
      register: _opnsense_lb_write
      ignore_errors: true # The next task tells the Services first, and then fails the pass.

    - name: Report to the cluster
      opnsense_lb.kubernetes.report:
        write_error: "{{ _opnsense_lb_write.msg if _opnsense_lb_write.get('failed') else '' }}"
      register: _opnsense_lb_report

  always:
    - name: Release the lock
      opnsense_lb.kubernetes.release:
