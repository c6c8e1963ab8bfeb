"""The whole story on a chain inside this process, with the real bytecode and the real bridge."""
