"""Whether the optional libraries can be used. Asking loads them, so ask only when about to use them."""

from importlib import import_module
from importlib.util import find_spec

_EXTRA_OF = {
    "torch": "ml",
    "xgboost": "ml",
    "gymnasium": "ml",
    "tokenizers": "hints",
    "huggingface_hub": "hints",
}


def lacking(*libraries: str) -> str:
    """What is missing or broken, and how to get it. Empty if nothing is."""
    for name in libraries:
        if find_spec(name) is None:
            return f"{name} is not installed (in the checkout, `pip install '.[{_EXTRA_OF[name]}]'` adds it)"
    for name in libraries:
        try:
            import_module(name)
        except (ImportError, OSError, ValueError, RuntimeError, AttributeError) as error:
            cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
            return f"{name} is installed but cannot be loaded ({cause}); install it again"
    return ""
