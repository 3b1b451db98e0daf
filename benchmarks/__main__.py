"""`python -m benchmarks [NAME...]` runs the benchmarks, each in a process of its own."""

import argparse
import subprocess
import sys
import time

# The soak takes ten minutes, and has its own command: `python -m benchmarks.soak`.
NAMES = (
    *("reach", "curves", "field", "scores", "memory", "library", "offline", "regression"),
    *("files", "service", "periods", "scaling", "federated", "federated_speed"),
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}")
    names = parser.parse_args().names or NAMES
    if unknown := [name for name in names if name not in NAMES]:
        parser.error(f"no benchmark {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    failed = []
    for name in names:
        print(f"## {name}\n", flush=True)
        started = time.perf_counter()
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
        print(f"\n({time.perf_counter() - started:.0f} s)\n", flush=True)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
