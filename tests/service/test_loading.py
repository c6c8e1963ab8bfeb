"""What is slow to load elsewhere is loaded before a service has threads that could race for it."""

import subprocess
import sys


def test_eth_account_is_loaded_before_the_first_request():
    check = "import sys, claimbook.service.parts; sys.exit('eth_account' not in sys.modules)"
    assert subprocess.call([sys.executable, "-c", check]) == 0
