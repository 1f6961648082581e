---
- name: Take the lock
  opnsense_lb.kubernetes.lock:
    settings: "{{ _opnsense_lb_settings }}"
  register: _opnsense_lb_lock

# From here on, the settings are those that the lock has compared with the settings in force.
- name: Reconcile
  block:
    # One expression, and only its result is kept, as text: Ansible is slow to store and pass large trees.
    - name: Plan from the cluster and the firewall
      ansible.builtin.set_fact:
        _opnsense_lb_plan: >-
          {{ lookup('opnsense_lb.kubernetes.snapshot', _opnsense_lb_lock.settings, as_text=true)
             | opnsense_lb.kubernetes.plan(_opnsense_lb_lock.settings) }}

    - name: Claim addresses
      opnsense_lb.kubernetes.claim:
        settings: "{{ _opnsense_lb_lock.settings }}"
        plan: "{{ _opnsense_lb_plan }}"
        holder: "{{ _opnsense_lb_lock.holder }}"
      register: _opnsense_lb_claim

    - name: Write the firewall
      when: _opnsense_lb_claim.to_write
      opnsense_lb.kubernetes.firewall:
        access: "{{ lookup('opnsense_lb.kubernetes.access', _opnsense_lb_lock.settings) }}"
        plan: "{{ _opnsense_lb_plan }}"
        leave_out: "{{ _opnsense_lb_claim.claimed.left_out | list }}"
        ha_sync: "{{ _opnsense_lb_lock.settings.ha_sync }}"
        settings: "{{ _opnsense_lb_lock.settings }}"
        holder: "{{ _opnsense_lb_lock.holder }}"
      register: _opnsense_lb_write
      ignore_errors: true # The next task tells the Services first, and then fails the pass.

    - name: Report to the cluster
      opnsense_lb.kubernetes.report:
        settings: "{{ _opnsense_lb_lock.settings }}"
        plan: "{{ _opnsense_lb_plan }}"
        holder: "{{ _opnsense_lb_lock.holder }}"
        claimed: "{{ _opnsense_lb_claim.claimed }}"
        written: "{{ _opnsense_lb_write.written | default({}) }}"
        write_error: "{{ _opnsense_lb_write.msg if _opnsense_lb_write is failed else '' }}"
      register: _opnsense_lb_report

  always:
    - name: Release the lock
      opnsense_lb.kubernetes.lock:
        settings: "{{ _opnsense_lb_lock.settings }}"
        state: released
        holder: "{{ _opnsense_lb_lock.holder }}"
        applied_by: "{{ _opnsense_lb_report.applied_by | default('') }}"
