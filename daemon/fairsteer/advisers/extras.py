"""Whether the optional libraries are there. Asking imports none of them."""

from importlib.util import find_spec

_EXTRA_OF = {
    "torch": "ml",
    "xgboost": "ml",
    "gymnasium": "ml",
    "tokenizers": "hints",
    "huggingface_hub": "hints",
}


def lacking(*libraries: str) -> str:
    """What is missing and how to get it. Empty if nothing is."""
    for name in libraries:
        if find_spec(name) is None:
            return f"{name} is not installed (in the checkout, `pip install '.[{_EXTRA_OF[name]}]'` adds it)"
    return ""
