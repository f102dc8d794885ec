"""What a command does: read, analyse, write a results folder."""
