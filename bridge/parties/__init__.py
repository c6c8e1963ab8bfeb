"""What funders, agents and judges do on an escrow, with a node and a key alone."""
