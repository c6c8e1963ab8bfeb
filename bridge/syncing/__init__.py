"""Reading an escrow's journal, and posting what is final to the book."""
