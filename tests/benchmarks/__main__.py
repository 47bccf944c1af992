"""Runs every benchmark, or those named, and prints one table, then the notes that go with it."""

import subprocess
import sys

TOPICS = (
    "core",
    "tables",
    "embedding",
    "radiomics",
    "methylation",
    "protein",
    "metabolomics",
    "mutation",
    "selection",
    "stats",
    "scale",
)

print("| Job | nodulekit | Peer | Its time | Times faster | Goal |\n|---|---|---|---|---|---|")
notes, failed = [], []
for topic in sys.argv[1:] or TOPICS:
    print(f"| **{topic}** | | | | | |", flush=True)
    command = [sys.executable, "-m", f"tests.benchmarks.bench_{topic}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as benchmark:
        for line in benchmark.stdout:
            if line.startswith("|"):
                print(line, end="", flush=True)
            else:
                notes.append(line.strip())
    if benchmark.returncode:
        failed.append(topic)
print("", *notes, sep="\n")
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
