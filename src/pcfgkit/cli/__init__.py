"""The `pcfgkit` command: one thin module per subcommand."""
