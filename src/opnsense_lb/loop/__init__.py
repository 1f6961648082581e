"""What `opnsense-lb run` is made of. It decides when a pass runs, and never what a pass does."""
