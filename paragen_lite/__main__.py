from paragen_lite.cli import main

main()
