"""One module per subcommand, with a function of the same name. `cli.main` finds them."""
