import sys

from tests.campaigns.crashes.campaign import main

sys.exit(main(sys.argv[1:]))
