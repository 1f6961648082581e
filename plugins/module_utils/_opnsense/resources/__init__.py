"""How each kind of our objects is stored: one file for each, beside its twin in _core/resources."""
