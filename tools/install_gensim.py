"""Install gensim into the Python that runs this. It needs a C++ compiler.

gensim 4.4.0 has no wheel for Python 3.14, and its source package holds C files that no longer
compile (github.com/piskvorky/gensim/issues/3634). Without them, its build makes new ones.
"""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

RELEASE = "gensim-4.4.0"
# The package lacks the source of this one extension. It serves Levenshtein search, unused here.
LEFT_OUT = {"setup.py": "fastss", "gensim/similarities/__init__.py": "levenshtein"}


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps"], check=True)


with tempfile.TemporaryDirectory() as folder:
    pip("download", "--no-binary", "gensim", "--dest", folder, RELEASE.replace("-", "=="))
    with tarfile.open(Path(folder, f"{RELEASE}.tar.gz")) as archive:
        archive.extractall(folder)
    source = Path(folder, RELEASE)
    for generated in [*source.rglob("*.c"), *source.rglob("*.cpp")]:
        generated.unlink()
    for name, word in LEFT_OUT.items():
        lines = (source / name).read_text(encoding="utf-8").splitlines(keepends=True)
        kept = (line for line in lines if word not in line)
        (source / name).write_text("".join(kept), encoding="utf-8")
    pip("install", source)
