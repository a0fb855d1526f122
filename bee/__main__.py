from bee.cli import main

main()
