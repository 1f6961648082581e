"""What `status` and `explain` conclude from what is there now."""
