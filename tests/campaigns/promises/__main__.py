import sys

from tests.campaigns.promises.campaign import main

sys.exit(main(sys.argv[1:]))
