"""Address management: which Service gets which address."""
