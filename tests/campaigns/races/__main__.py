import sys

from tests.campaigns.races.campaign import main

sys.exit(main(sys.argv[1:]))
