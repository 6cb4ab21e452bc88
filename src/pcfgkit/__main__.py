from pcfgkit.cli.main import main

main()
