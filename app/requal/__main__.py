from requal.cli.main import main

main()
