"""What a pass and the loop cost. Run from the checkout: `make bench`, `make soak`."""
