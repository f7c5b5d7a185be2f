import sys

from tests.campaigns.upgrade.campaign import main

sys.exit(main(sys.argv[1:]))
