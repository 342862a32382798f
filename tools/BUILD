# The command line, the rules for users of Hypha, and the tools that build and check it.
