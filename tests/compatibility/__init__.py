"""Today's code against what earlier releases stored and printed. Only public interfaces are used here."""
