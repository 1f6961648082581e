"""The subcommands. Each has `main(arguments)`, which returns the exit status."""
