"""Runs the benchmarks, each in a scratch installation: python -m benchmarks [NAME...]

The peers are installed by: .venv/bin/uv pip install --group benchmarks -c requirements.txt
"""

import subprocess
import sys

NAMES = ["bill", "peers", "load", "scale", "bulk", "parsers", "hosts", "chaos", "proof"]

failed = []
for name in sys.argv[1:] or NAMES:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
