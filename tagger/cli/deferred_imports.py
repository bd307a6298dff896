"""Deferral of the numpy subpackages that importing scipy would load, although nothing uses them."""

import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

# scipy reads every attribute of numpy. `testing` also imports unittest, and pytest if installed.
_UNUSED_SUBPACKAGES = ("f2py", "polynomial", "testing")


def defer_numpy_subpackages() -> None:
    """Make the unused subpackages of numpy load when one of their attributes is first read.

    This changes `sys.modules`, so only the commands call it, not the Python interface.
    """
    for name in _UNUSED_SUBPACKAGES:
        full_name = f"numpy.{name}"
        spec = None if full_name in sys.modules else find_spec(full_name)
        if spec is None or spec.loader is None:
            continue
        spec.loader = LazyLoader(spec.loader)
        module = module_from_spec(spec)
        sys.modules[full_name] = module
        spec.loader.exec_module(module)
        setattr(sys.modules["numpy"], name, module)
