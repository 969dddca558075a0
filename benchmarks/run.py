"""Run all benchmarks, or those named, each in a process of its own. They print Markdown tables."""

import subprocess
import sys
from pathlib import Path

TOPICS = sorted(path.stem for path in Path(__file__).parent.glob("*.py") if path.stem not in ("run", "timing"))

if __name__ == "__main__":
    for topic in sys.argv[1:] or TOPICS:
        subprocess.run([sys.executable, Path(__file__).with_name(f"{topic}.py")], check=True)
