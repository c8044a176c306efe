"""Networks under the systemd unit's ban on memory that is both writable and executable."""

import subprocess
import sys

import pytest

CODE = """
import ctypes, sys
PR_SET_MDWE = 65
if ctypes.CDLL(None).prctl(PR_SET_MDWE, 1, 0, 0, 0):
    sys.exit(77)
import torch, fairsteer.advisers.devices
print(torch.nn.functional.gelu(torch.zeros(64, 64)).sum().item())
"""


def test_torch_works_where_no_code_may_be_made():
    done = subprocess.run([sys.executable, "-c", CODE], capture_output=True, text=True, timeout=300)
    if done.returncode == 77:
        pytest.skip("this kernel cannot forbid it")
    assert done.stdout == "0.0\n", done.stderr
