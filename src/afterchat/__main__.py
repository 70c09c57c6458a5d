from afterchat.cli import main

main()
