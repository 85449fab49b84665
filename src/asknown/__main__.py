from asknown.cli import main

main()
