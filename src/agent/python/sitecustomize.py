"""Python runs this as it starts, since its folder is first on PYTHONPATH. Python 2 must be able to read it."""

import os
import sys

if sys.hexversion >= 0x03070000:
    import ffdl_launchers

    ffdl_launchers.install()

# The image or the job's code may have a module of this name too.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
ours = sys.modules.pop(__name__)
try:
    import sitecustomize  # noqa: F401
except ImportError as error:
    if __name__ not in str(error):
        raise
finally:
    sys.modules.setdefault(__name__, ours)
