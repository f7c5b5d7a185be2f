"""Records the file of each of the plugin's modules that a service imports.

Python runs this first in every process that has its directory on ``PYTHONPATH``.
"""

import os
import sys


class ImportRecorder:
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] != "placeable_plugin":
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        specs = (finder.find_spec(name, path, target) for finder in others)
        spec = next(filter(None, specs), None)
        if spec:
            # A service's workers are in the session that its first process leads.
            record = os.path.join(os.environ["PLACEABLE_IMPORTS"], str(os.getsid(0)))
            with open(record, "a") as file:
                file.write(f"{name} {spec.origin}\n")
        return spec


sys.meta_path.insert(0, ImportRecorder())
