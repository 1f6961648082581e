"""The steps of a pass, and how they get their settings from Ansible."""
