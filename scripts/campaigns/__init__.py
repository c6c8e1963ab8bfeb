"""The parts of the fault campaign, which scripts/campaign.py runs."""
