"""The command line: a module a command, with its options, its run and its page."""
