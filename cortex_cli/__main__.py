from cortex_cli.cli.main import main

main()
