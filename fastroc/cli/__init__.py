"""The command line: parse, call the API, print. Heavy imports wait until a command runs."""
