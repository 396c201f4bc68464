from modelnet_tool.cli import main

main()
