from kinoseek.cli import main

main()
