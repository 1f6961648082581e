"""What a pass decides. Pure: no I/O, no Ansible, and no field name of either API."""
