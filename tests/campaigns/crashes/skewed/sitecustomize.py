"""Python imports this at start-up, in a service that has it on its PYTHONPATH."""

import os
import time

import time_machine

time_machine.travel(time.time() + float(os.environ["CLOCK_SKEW"])).start()
