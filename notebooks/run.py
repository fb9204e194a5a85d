"""Execute the notebooks, and write copies with their outputs to out/notebooks/.

python notebooks/run.py [NOTEBOOK ...]

Each gets a new kernel of this interpreter, and runs in the folder of the copies.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

try:
    import nbformat
    from jupyter_client import AsyncKernelManager
    from jupyter_client.kernelspec import KernelSpecManager
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
except ModuleNotFoundError as error:
    sys.exit(f'{error.name} is missing: pip install ".[notebooks]"')

HERE = Path(__file__).resolve().parent
CELL_SECONDS = 300


def execute(file, out):
    """The copy is written even if a cell fails, with the outputs up to there."""
    notebook = nbformat.read(file, as_version=4)
    # With no folders to search, "python3" is this interpreter, whatever kernels are installed.
    kernels = KernelSpecManager(kernel_dirs=[])
    manager = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=kernels)
    with tempfile.TemporaryDirectory() as private:
        if sys.platform != "win32":  # which lacks the sockets that spare us an open port
            manager.transport, manager.ip = "ipc", f"{private}/kernel"
        client = NotebookClient(notebook, manager, timeout=CELL_SECONDS)
        try:
            client.execute(cwd=out, cleanup_kc=True)
        finally:
            nbformat.write(notebook, out / file.name)


def main():
    known = {file.stem: file for file in sorted(HERE.glob("*.ipynb"))}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("notebooks", nargs="*", type=Path, help="names or files; by default, all")
    parser.add_argument("--out", type=Path, default=HERE.parent / "out" / "notebooks")
    args = parser.parse_args()
    files = [
        f if f.is_file() else known.get(str(f).removesuffix(".ipynb"), f) for f in args.notebooks
    ]
    files = files or list(known.values())
    for file in files:
        if not file.is_file():
            parser.error(f"there is no notebook {file}; these are here: {', '.join(known)}")
        if file.resolve().parent == args.out.resolve():
            parser.error(f"the copy would replace {file}: give another --out")

    args.out.mkdir(parents=True, exist_ok=True)
    failed = []
    for file in files:
        began, verdict = time.perf_counter(), "ok"
        try:
            execute(file, args.out)
        except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
            print(error, file=sys.stderr)
            failed.append(file.name)
            verdict = "FAILED"
        print(f"{file.name:28}{time.perf_counter() - began:5.0f} s  {verdict}", flush=True)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
